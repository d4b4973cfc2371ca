-- Each finished run's question and answer, by the rules of model/exchange.py.
WITH main AS (SELECT * FROM _entries),
calls AS (
    SELECT
        c.trace_id, c.span_id, c.end_ns, c.record_input, c.record_output,
        left(coalesce(c.record_output, ''), 1) = '{' AS is_json,
        first_value(c.record_input) OVER (
            PARTITION BY c.trace_id ORDER BY c.record_input IS NULL, c.start_ns, c.span_id
        ) AS question
    FROM _texts AS c
    LEFT JOIN main AS e ON e.trace_id = c.trace_id
    WHERE c.span_type = 'generation' AND NOT c.is_ours
        AND coalesce(c.record_input, c.record_output) IS NOT NULL
        AND (e.trace_id IS NULL OR (
            NOT e.is_ours AND (e.record_input IS NULL OR e.record_output IS NULL)
            AND c.start_ns BETWEEN e.start_ns AND e.end_ns
        ))
),
weighed AS (
    SELECT
        *,
        is_json AND bool_or(coalesce(
            NOT is_json AND record_output <> '' AND record_input = question, false
        )) OVER (PARTITION BY trace_id) AS is_verdict
    FROM calls
),
borrowed AS (
    SELECT trace_id, question, record_output AS answer
    FROM weighed
    QUALIFY row_number() OVER (
        PARTITION BY trace_id ORDER BY is_verdict, end_ns DESC, span_id DESC
    ) = 1
),
marks AS (
    SELECT s.trace_id, bool_or(s.paused) AS is_paused
    FROM (
        SELECT trace_id, start_ns, paused FROM _spans_written WHERE paused
        UNION ALL
        SELECT trace_id, start_ns, paused FROM _spans_written
        WHERE is_node AND trace_id IN (SELECT trace_id FROM borrowed)
    ) AS s
    LEFT JOIN main AS e ON e.trace_id = s.trace_id
    WHERE e.trace_id IS NULL OR (NOT e.is_ours AND s.start_ns BETWEEN e.start_ns AND e.end_ns)
    GROUP BY s.trace_id
)
SELECT
    coalesce(e.trace_id, b.trace_id) AS trace_id,
    e.failed, e.user_id, e.environment, e.tags, e.metadata,
    coalesce(e.record_input, b.question) AS input,
    CASE
        WHEN m.is_paused THEN NULL
        WHEN m.trace_id IS NOT NULL OR e.failed THEN e.record_output
        ELSE coalesce(e.record_output, b.answer)
    END AS output
FROM main AS e
FULL JOIN borrowed AS b ON b.trace_id = e.trace_id
LEFT JOIN marks AS m ON m.trace_id = coalesce(e.trace_id, b.trace_id)
