SELECT experiment_id, kind, expected, case_json FROM _listed_runs WHERE trace_id = $trace_id
