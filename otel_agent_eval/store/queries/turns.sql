SELECT
    * EXCLUDE (words, scores, steps),
    count(*) OVER () AS total,
    sum(coalesce(n_turns, 1)) OVER () AS total_turns
FROM _listed_records
LEFT JOIN _unlike_runs USING (trace_id)
WHERE session_id = $session_id AND app = $app
ORDER BY start_time, trace_id
LIMIT $size OFFSET $skip
