-- The entries, and the other spans with a question or an answer, be it their own or in log records.
WITH logged AS (
    SELECT
        trace_id, parent_span_id AS span_id,
        max_by(record_input, CASE WHEN record_input IS NOT NULL
            THEN {'start_ns': start_ns, 'span_id': span_id} END) AS question,
        min_by(record_output, CASE WHEN record_output IS NOT NULL
            THEN {'start_ns': start_ns, 'span_id': span_id} END) AS answer
    FROM _spans_written
    WHERE is_log
    GROUP BY trace_id, parent_span_id
)
SELECT
    s.trace_id, s.span_id, s.parent_span_id, s.name, s.span_type, s.session_id, s.start_ns,
    s.end_ns, s.paused, s.is_entry, s.status_code = 2 AS failed,
    s.user_id, s.environment, s.tags, s.metadata,
    coalesce(s.scope = 'otel_agent_eval', false) AS is_ours,
    coalesce(s.record_input, l.question) AS record_input,
    coalesce(s.record_output, l.answer) AS record_output
FROM _spans_written AS s
LEFT JOIN logged AS l ON l.trace_id = s.trace_id AND l.span_id = s.span_id
WHERE NOT coalesce(s.is_log, false) AND s.open_state IS NULL
    AND (s.is_entry OR coalesce(s.record_input, s.record_output, l.question, l.answer) IS NOT NULL)
