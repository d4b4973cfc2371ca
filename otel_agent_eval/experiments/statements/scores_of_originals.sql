SELECT * EXCLUDE (scored_at) FROM scores
WHERE trace_id IN (SELECT case_id FROM _experiment_runs_written WHERE experiment_id = $id)
ORDER BY scored_at
