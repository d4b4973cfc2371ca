SELECT experiment_id, kind, expected FROM _listed_runs WHERE trace_id = $trace_id
