-- The store's leaderboard view, on one app's kept rows.
WITH _traces AS (
    SELECT trace_id, app, version, start_time
    FROM kept.records
    WHERE app = $app AND start_time >= $since
),
scores AS (FROM kept.scores),
_checked_reviews AS (FROM kept.reviews)
SELECT
    *,
    coalesce(nullif(concat_ws(' ', judge, judge_version), ''), '(no judge)') AS judged_by
FROM (
@leaderboard
)
WHERE app IS NOT NULL
