SELECT trace_id, app, version, cause, span_id, span_name, reason, judge
FROM findings
WHERE position = 1 AND severity = 'fault'
