SELECT DISTINCT version FROM _traces
WHERE trace_id IN (SELECT case_id FROM _experiment_runs WHERE experiment_id = $id)
