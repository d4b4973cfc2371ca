FROM _alerts WHERE resolved_at IS NULL ORDER BY fired_at DESC, alert_id
