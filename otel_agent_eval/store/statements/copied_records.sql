-- Each trace that an experiment made, the records that its case may be from, and their user.
-- A replay's case has its record's id. Any further trace of a run has the run's own session.
WITH runs AS MATERIALIZED (
    SELECT
        trace_id, session_id, [case_id, case_json ->> '$.metadata.trace_id'] AS sources,
        case_json ->> '$.metadata.user_id' AS user_id
    FROM _experiment_runs_written
    WHERE trace_id IS NOT NULL
)
SELECT trace_id, sources, user_id FROM runs
UNION ALL
SELECT DISTINCT s.trace_id, [r.trace_id], NULL
FROM runs AS r
JOIN _spans_written AS s ON s.session_id = r.session_id
WHERE s.is_head AND s.trace_id <> r.trace_id
