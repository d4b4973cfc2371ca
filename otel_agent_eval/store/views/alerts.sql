SELECT
    alert_id, rule, app, version, feedback, judged_by, fired_at, value, ci_low, ci_high, n,
    resolved_at, resolution, environment
FROM _alerts
