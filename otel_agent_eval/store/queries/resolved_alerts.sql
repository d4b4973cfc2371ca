SELECT *, count(*) OVER () AS total
FROM _alerts
WHERE resolved_at IS NOT NULL
ORDER BY resolved_at DESC, alert_id
LIMIT $size OFFSET $skip
