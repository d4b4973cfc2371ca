-- The type of each trace's first span, its question, and all its text.
SELECT
    trace_id,
    arg_min(CASE WHEN is_log THEN 'generation' ELSE span_type END, (start_ns, -end_ns)),
    coalesce(arg_min(coalesce(record_input, query_text), (start_ns, -end_ns)), ''),
    string_agg(concat_ws(' ', record_input, record_output, input, output, query_text), ' ')
FROM _spans_written
WHERE trace_id @ids
GROUP BY trace_id
