SELECT earlier.input, earlier.output
FROM kept.records AS turn
JOIN kept.records AS earlier USING (app, session_id)
WHERE turn.trace_id = $trace_id AND earlier.start_time < turn.start_time
ORDER BY earlier.start_time DESC
LIMIT 10
