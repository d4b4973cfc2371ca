SELECT
    * EXCLUDE (words, scores, steps),
    count(*) OVER () AS total,
    list(version ORDER BY start_time) OVER () AS versions
FROM _listed_records
LEFT JOIN _untimed_runs USING (trace_id)
WHERE session_id = $session_id AND app = $app
ORDER BY start_time, trace_id
LIMIT $size OFFSET $skip
