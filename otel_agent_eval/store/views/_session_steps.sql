-- The steps of each record that belongs to a session.
SELECT s.trace_id, t.app, t.session_id, s.paused, s.step
FROM _steps AS s
JOIN _traces AS t ON t.trace_id = s.trace_id
WHERE t.session_id IS NOT NULL
