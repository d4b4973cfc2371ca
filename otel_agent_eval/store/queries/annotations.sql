FROM annotations
WHERE trace_id = $trace_id OR (session_id = $session_id AND _app_label(app) = $app)
ORDER BY annotated_at DESC
