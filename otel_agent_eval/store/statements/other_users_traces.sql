-- The traces that may hold another user's words than $user_id's.
-- Our own steps repeat the default user of `configure`, so only runs and foreign spans count.
SELECT trace_id FROM _spans_written
WHERE user_id <> $user_id
    AND (is_entry OR span_type = 'agent' OR scope IS DISTINCT FROM 'otel_agent_eval')
UNION
-- A later turn of a thread has the earlier ones in its state and its prompts.
SELECT own.trace_id
FROM _traces AS own
JOIN _traces AS other
    ON other.session_id = own.session_id AND other.app IS NOT DISTINCT FROM own.app
WHERE own.user_id = $user_id AND other.user_id <> $user_id AND other.start_time < own.start_time
