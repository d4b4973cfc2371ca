-- One row per run of an agent, by the rules of model/trace.py.
-- Until its entry ends, a run's question is known from the first of its steps that did.
WITH early_inputs AS (
    SELECT
        trace_id,
        max_by(record_input, {'end_ns': end_ns, 'span_id': span_id}) AS input
    FROM _spans_written
    WHERE NOT is_entry AND record_input IS NOT NULL
        AND trace_id IN (SELECT trace_id FROM _extents WHERE is_incomplete)
    GROUP BY trace_id
),
trajectories AS (
    SELECT
        trace_id,
        list_transform(list_sort(array_agg(step)), lambda s: s.name) AS trajectory
    FROM _steps
    GROUP BY trace_id
),
metered AS (
    SELECT DISTINCT
        trace_id, span_id, parent_span_id, input_tokens, output_tokens, cost_usd,
        span_type = 'generation' AS is_call
    FROM _spans_written
    WHERE input_tokens IS NOT NULL OR output_tokens IS NOT NULL
),
-- Agents and model wrappers repeat the usage of the calls beneath them.
billable AS (
    SELECT
        *,
        bool_or(is_call) OVER (PARTITION BY trace_id) AS has_calls,
        array_agg(coalesce(parent_span_id, '')) OVER (PARTITION BY trace_id, is_call) AS wrappers
    FROM metered
),
bills AS (
    SELECT
        trace_id,
        CAST(sum(input_tokens) AS BIGINT) AS input_tokens,
        CAST(sum(output_tokens) AS BIGINT) AS output_tokens,
        CASE WHEN count(cost_usd) = count(*) THEN sum(cost_usd) END AS cost_usd
    FROM billable
    WHERE is_call = has_calls AND NOT list_contains(wrappers, span_id)
    GROUP BY trace_id
)
SELECT
    t.trace_id, t.app, t.version, t.session_id, t.start_time,
    x.end_time,
    CASE WHEN NOT x.is_incomplete THEN CAST(x.end_ns - x.start_ns AS DOUBLE) / 1000000 END
        AS duration_ms,
    CASE
        WHEN x.failed THEN 'error'
        WHEN x.is_incomplete THEN 'incomplete'
        WHEN e.failed THEN 'error'
        ELSE 'ok'
    END AS status,
    CASE WHEN x.is_incomplete THEN early_inputs.input ELSE e.record_input END AS input,
    CASE WHEN NOT x.is_incomplete THEN e.record_output END AS output,
    coalesce(trajectories.trajectory, CAST([] AS VARCHAR[])) AS trajectory,
    bills.input_tokens, bills.output_tokens, bills.cost_usd
FROM _traces AS t
JOIN _extents AS x ON x.trace_id = t.trace_id
LEFT JOIN _entries AS e ON e.trace_id = t.trace_id
LEFT JOIN early_inputs ON early_inputs.trace_id = t.trace_id
LEFT JOIN trajectories ON trajectories.trace_id = t.trace_id
LEFT JOIN bills ON bills.trace_id = t.trace_id
