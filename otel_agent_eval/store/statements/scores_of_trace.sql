SELECT * FROM scores WHERE trace_id = $trace_id ORDER BY feedback, judge, scored_at
