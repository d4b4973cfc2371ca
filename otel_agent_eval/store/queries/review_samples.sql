-- Each version's queues: one for the whole record, and one for each feedback.
WITH members AS (
    SELECT app, version, trace_id, start_time, unnest(list_prepend(NULL, feedbacks)) AS feedback
    FROM (
        SELECT *, list_distinct([s.feedback FOR s IN scores IF s.status = 'ok']) AS feedbacks
        FROM _listed_records
    )
    WHERE len(feedbacks) > 0 AND app = coalesce($app, app)
),
rated AS (SELECT DISTINCT trace_id, feedback FROM reviews WHERE rating IS NOT NULL),
queues AS (
    SELECT
        m.app, m.version, m.feedback,
        count(*) AS n_records, count(rated.trace_id) AS n_rated, max(m.start_time) AS last_time
    FROM members AS m
    LEFT JOIN rated ON rated.trace_id = m.trace_id AND rated.feedback IS NOT DISTINCT FROM m.feedback
    GROUP BY ALL
)
SELECT
    app, version,
    max(n_records) AS n_records,
    list({'feedback': feedback, 'n_rated': n_rated} ORDER BY feedback NULLS FIRST) AS queues,
    count(*) OVER () AS total
FROM queues
GROUP BY app, version
ORDER BY max(last_time) DESC, app, version
LIMIT $size OFFSET $skip
