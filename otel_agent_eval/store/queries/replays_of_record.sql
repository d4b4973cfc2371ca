-- The record that this one replays, and its own latest replays. A replayed case has its record's id.
SELECT
    r.trace_id = $trace_id AS is_original,
    CASE WHEN is_original THEN r.case_id ELSE r.trace_id END AS other_id,
    e.version
FROM _experiment_runs AS r
JOIN _experiments AS e USING (experiment_id)
WHERE e.kind = 'replay' AND r.trace_id IS NOT NULL AND $trace_id IN (r.trace_id, r.case_id)
ORDER BY is_original DESC, e.start_time DESC, r.repetition
LIMIT 6
