-- The worst scores
SELECT s.feedback, s.value, r.input, s.reason, r.trace_id
FROM scores AS s JOIN records AS r USING (trace_id)
WHERE s.status = 'ok' AND s.higher_is_better
ORDER BY s.value
LIMIT 20
