-- Each version's queues: one for the whole record, and one for each feedback.
WITH members AS (
    SELECT DISTINCT r.app, r.version, r.trace_id, r.start_time, unnest([NULL, s.feedback]) AS feedback
    FROM kept.records AS r
    JOIN kept.scores AS s USING (trace_id)
    WHERE s.status = 'ok' AND r.app = coalesce($app, r.app)
),
rated AS (SELECT DISTINCT trace_id, feedback FROM kept.reviews WHERE rating IS NOT NULL),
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
