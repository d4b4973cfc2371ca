-- The `leaderboard` view, on some of the scores. It groups them by what is named `app` and `version`.
WITH _score_values AS NOT MATERIALIZED (@scores),
_checked_reviews AS (FROM _checked_reviews WHERE @with_reviews)
SELECT *, _judged_by(judge, judge_version) AS judged_by
FROM (
@leaderboard
)
ORDER BY app, feedback, judged_by
