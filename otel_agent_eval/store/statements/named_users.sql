-- A log record, and a span of format 1, has its user only among its attributes.
SELECT trace_id, user_id, labels
FROM (
    SELECT
        trace_id, user_id,
        CASE WHEN is_log THEN events ->> '$[0].attributes' ELSE attributes END AS labels
    FROM _spans_written WHERE user_id IS NULL AND is_log IS NOT false
    UNION ALL
    SELECT DISTINCT trace_id, user_id, NULL FROM _spans_written WHERE user_id IS NOT NULL
)
WHERE (user_id IS NOT NULL OR contains(labels, 'user')) AND @condition
