FROM _summaries WHERE trace_id = $trace_id AND status IS NOT NULL
