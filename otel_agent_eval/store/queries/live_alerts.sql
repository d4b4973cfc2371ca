-- Those that are open, and those of late that the webhook has yet to hear of.
FROM _alerts
WHERE resolved_at IS NULL OR (len(unsent) > 0 AND resolved_at >= $resolved_since)
ORDER BY fired_at, written_ns
