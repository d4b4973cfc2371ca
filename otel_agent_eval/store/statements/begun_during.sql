-- The traces with no session that began during one of the given traces, in the same process.
-- Each comes with all the traces that were going on there just then.
WITH extents AS MATERIALIZED (
    SELECT
        trace_id, hash(resource) AS process, min(start_ns) AS start_ns, max(end_ns) AS end_ns,
        bool_or(session_id IS NOT NULL OR (span_type = 'agent' AND user_id IS NOT NULL))
            AS is_labelled
    FROM _spans_written
    GROUP BY trace_id, process
),
-- Joined by the hour, so that not every pair of traces is compared.
hours AS (
    SELECT *, unnest(generate_series(start_ns // 3600000000000, end_ns // 3600000000000)) AS hour
    FROM extents
),
parts AS (
    SELECT DISTINCT part.*, run.hour
    FROM (FROM hours WHERE trace_id @ids) AS run
    JOIN extents AS part ON part.process = run.process AND part.start_ns // 3600000000000 = run.hour
        AND part.start_ns > run.start_ns AND part.start_ns <= run.end_ns
    WHERE NOT part.is_labelled AND part.trace_id NOT @ids
)
SELECT part.trace_id, list(DISTINCT run.trace_id)
FROM parts AS part
JOIN hours AS run ON run.process = part.process AND run.hour = part.hour
    AND part.start_ns > run.start_ns AND part.start_ns <= run.end_ns
GROUP BY part.trace_id
ORDER BY min(part.start_ns)
