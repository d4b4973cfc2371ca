SELECT trace_id FROM _traces
WHERE ($before IS NULL OR start_time < CAST($before AS TIMESTAMPTZ))
    AND ($app IS NULL OR app = CAST($app AS VARCHAR))
    AND ($session_id IS NULL OR session_id = CAST($session_id AS VARCHAR))
    -- By any span, since a batch may serve several users in one trace.
    AND ($user_id IS NULL OR trace_id IN (
        SELECT trace_id FROM _spans_written WHERE user_id = CAST($user_id AS VARCHAR)
    ))
ORDER BY start_time, trace_id
