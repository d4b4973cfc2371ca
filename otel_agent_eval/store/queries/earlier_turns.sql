SELECT earlier.input, earlier.output
FROM _listed_records AS turn
JOIN _listed_records AS earlier USING (app, session_id)
WHERE turn.trace_id = $trace_id AND earlier.start_time < turn.start_time
ORDER BY earlier.start_time DESC
LIMIT 10
