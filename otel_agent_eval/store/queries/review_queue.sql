WITH scored AS (
    SELECT trace_id, start_time
    FROM _listed_records
    WHERE app = $app AND version = $version AND trace_id IN (
        SELECT trace_id FROM _listed_scores
        WHERE status = 'ok' AND feedback = coalesce($feedback, feedback)
    )
),
answers AS (
    FROM reviews
    WHERE feedback IS NOT DISTINCT FROM $feedback AND trace_id IN (SELECT trace_id FROM scored)
),
-- A sample only ever grows, and never past the records that there are.
bounds AS (
    SELECT
        max(start_time) AS newest,
        least(newest, greatest(CAST($until AS TIMESTAMPTZ), (SELECT max(sampled_until) FROM answers)))
            AS until,
        count(*) AS n_scored
    FROM scored
),
members AS (
    SELECT trace_id, is_rated FROM scored
    LEFT JOIN (SELECT trace_id, count(rating) > 0 AS is_rated FROM answers GROUP BY ALL) USING (trace_id)
    WHERE start_time <= (SELECT until FROM bounds)
),
own AS (FROM answers WHERE author IS NOT DISTINCT FROM $author)
SELECT
    *,
    n_scored - n_records AS n_newer,
    (SELECT arg_max(trace_id, reviewed_at) FROM own
        WHERE reviewed_at < coalesce((SELECT reviewed_at FROM own WHERE trace_id = $trace_id), 'infinity')
    ) AS previous,
    (SELECT CASE rating WHEN 1 THEN 'good' WHEN 0 THEN 'bad' ELSE 'skip' END
        FROM own WHERE trace_id = $trace_id
    ) AS own_answer,
    (SELECT arg_min(trace_id, reviewed_at) FROM own JOIN members USING (trace_id)
        WHERE NOT is_rated
            AND reviewed_at > coalesce((SELECT reviewed_at FROM own WHERE trace_id = $trace_id), '-infinity')
    ) AS skipped
FROM bounds, (
    SELECT
        count(*) AS n_records,
        count(*) FILTER (is_rated) AS n_rated,
        count(*) FILTER (NOT is_rated) AS n_unrated,
        count(is_rated) FILTER (
            md5(trace_id) > (SELECT min(md5(trace_id)) FROM members WHERE is_rated IS NULL)
        ) AS n_ahead,
        bool_or(trace_id = $trace_id) AS is_member,
        -- The random order, which the leaderboard view counts on.
        arg_min(trace_id, md5(trace_id), 50) FILTER (is_rated IS NULL) AS waiting
    FROM members
)
