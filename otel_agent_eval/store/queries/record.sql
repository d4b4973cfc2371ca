SELECT * EXCLUDE (words, scores, steps) FROM _listed_records
WHERE starts_with(trace_id, lower($trace_id))
LIMIT 2
