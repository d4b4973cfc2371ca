-- The traces of each session that one of the given traces is in.
SELECT list(trace_id)
FROM _traces
WHERE session_id IS NOT NULL
GROUP BY app, session_id
HAVING bool_or(trace_id @ids)
