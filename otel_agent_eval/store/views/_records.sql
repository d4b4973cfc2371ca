-- One row per run of an agent, by the rules of model/trace.py.
-- Until its entry ends, a run's question is known from an open step, or the first that ended.
WITH early_inputs AS (
    SELECT
        trace_id,
        max_by(record_input, {'end_ns': end_ns, 'span_id': span_id}) AS input
    FROM _texts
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
reported AS (
    SELECT DISTINCT
        trace_id, span_id, parent_span_id, input_tokens, output_tokens, cost_usd, model,
        status_code, span_type = 'generation' AS is_call,
        start_ns, CASE WHEN span_type = 'agent' THEN end_ns END AS agent_end_ns,
        input_tokens IS NOT NULL OR output_tokens IS NOT NULL AS is_metered
    FROM _spans_written
    WHERE (span_type = 'generation' OR input_tokens IS NOT NULL OR output_tokens IS NOT NULL)
        AND open_state IS NULL
),
holders AS (
    SELECT DISTINCT r.trace_id, r.span_id, r.is_metered, r.model, r.start_ns, r.agent_end_ns
    FROM reported AS r
    JOIN _spans_written AS s ON s.trace_id = r.trace_id AND s.parent_span_id = r.span_id
    WHERE NOT coalesce(s.is_log, false) AND s.open_state IS NULL
),
-- Plain spans, such as HTTP requests, may lie between a model call and one that repeats its usage.
plain AS (
    SELECT DISTINCT trace_id, span_id, coalesce(parent_span_id, '') AS above
    FROM _spans_written
    WHERE span_type = 'other' AND input_tokens IS NULL AND output_tokens IS NULL
        AND NOT is_node AND NOT coalesce(is_log, false) AND open_state IS NULL
        AND trace_id IN (SELECT trace_id FROM holders)
),
-- Spark cannot walk a tree, so this goes up through six of them.
calls AS (
    SELECT
        r.trace_id, r.span_id, r.input_tokens, r.output_tokens, r.cost_usd, r.model,
        r.status_code, r.is_call, r.is_metered, r.agent_end_ns,
        nullif(
            coalesce(p6.above, p5.above, p4.above, p3.above, p2.above, p1.above, r.parent_span_id), ''
        ) AS parent_span_id
    FROM reported AS r
    LEFT JOIN plain AS p1 ON p1.trace_id = r.trace_id AND p1.span_id = r.parent_span_id
    LEFT JOIN plain AS p2 ON p2.trace_id = r.trace_id AND p2.span_id = p1.above
    LEFT JOIN plain AS p3 ON p3.trace_id = r.trace_id AND p3.span_id = p2.above
    LEFT JOIN plain AS p4 ON p4.trace_id = r.trace_id AND p4.span_id = p3.above
    LEFT JOIN plain AS p5 ON p5.trace_id = r.trace_id AND p5.span_id = p4.above
    LEFT JOIN plain AS p6 ON p6.trace_id = r.trace_id AND p6.span_id = p5.above
),
billable AS (
    SELECT
        *,
        bool_or(is_call AND is_metered) OVER (PARTITION BY trace_id) AS has_calls,
        bool_or(is_metered) OVER (PARTITION BY trace_id) AS has_usage
    FROM calls
),
-- Agents and model wrappers repeat the usage of the calls beneath them.
wrappers AS (SELECT DISTINCT trace_id, is_call, parent_span_id AS span_id FROM calls WHERE is_metered),
metered AS (SELECT DISTINCT trace_id, is_call, span_id FROM reported WHERE is_metered),
-- A step that is only labelled a generation names no model, and holds the real call.
labelled AS (SELECT trace_id, span_id FROM holders WHERE NOT is_metered AND model IS NULL),
-- The calls that began while an agent with usage of its own was at work.
during AS (
    SELECT a.trace_id, a.span_id AS agent_id, c.span_id AS call_id, c.is_metered
    FROM holders AS a
    JOIN reported AS c ON c.trace_id = a.trace_id
    WHERE c.is_call AND c.start_ns BETWEEN a.start_ns AND a.agent_end_ns
),
-- An agent may alone report its usage, as a remote one does, beside others whose calls report it.
lone_agents AS (
    SELECT a.trace_id, a.span_id
    FROM calls AS a
    LEFT JOIN (SELECT DISTINCT trace_id, agent_id FROM during WHERE is_metered) AS d
        ON d.trace_id = a.trace_id AND d.agent_id = a.span_id
    LEFT JOIN wrappers AS w ON w.trace_id = a.trace_id AND w.span_id = a.span_id
    LEFT JOIN metered AS m ON m.trace_id = a.trace_id AND m.span_id = a.parent_span_id AND m.is_call
    WHERE a.agent_end_ns IS NOT NULL AND coalesce(d.agent_id, w.span_id, m.span_id) IS NULL
),
of_lone_agents AS (
    SELECT trace_id, span_id FROM lone_agents
    UNION
    SELECT d.trace_id, d.call_id
    FROM during AS d
    JOIN lone_agents AS a ON a.trace_id = d.trace_id AND a.span_id = d.agent_id
),
billed AS (
    SELECT b.* FROM billable AS b
    LEFT JOIN labelled AS l ON l.trace_id = b.trace_id AND l.span_id = b.span_id
    LEFT JOIN wrappers AS w
        ON w.trace_id = b.trace_id AND w.is_call = b.is_call AND w.span_id = b.span_id
    LEFT JOIN metered AS m
        ON m.trace_id = b.trace_id AND m.is_call = b.is_call AND m.span_id = b.parent_span_id
    LEFT JOIN of_lone_agents AS a ON a.trace_id = b.trace_id AND a.span_id = b.span_id
    WHERE w.span_id IS NULL AND CASE
        WHEN a.span_id IS NOT NULL THEN is_metered
        WHEN is_metered THEN b.is_call = has_calls
        -- A call that reported no usage makes the total unknown.
        ELSE has_calls = has_usage AND status_code <> 2 AND l.span_id IS NULL AND m.span_id IS NULL
    END
),
bills AS (
    SELECT
        trace_id,
        CASE WHEN bool_and(is_metered) THEN CAST(sum(input_tokens) AS BIGINT) END AS input_tokens,
        CASE WHEN bool_and(is_metered) THEN CAST(sum(output_tokens) AS BIGINT) END AS output_tokens,
        CASE WHEN count(cost_usd) = count(*) THEN sum(cost_usd) END AS cost_usd,
        count(*) AS n_model_calls
    FROM billed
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
    CASE WHEN x.is_incomplete THEN coalesce(x.open_input, early_inputs.input) ELSE e.input END AS input,
    CASE WHEN NOT x.is_incomplete THEN e.output END AS output,
    coalesce(trajectories.trajectory, CAST([] AS VARCHAR[])) AS trajectory,
    bills.input_tokens, bills.output_tokens, bills.cost_usd,
    coalesce(bills.n_model_calls, 0) AS n_model_calls,
    coalesce(CASE WHEN NOT x.is_incomplete THEN e.user_id END, t.user_id) AS user_id,
    coalesce(CASE WHEN NOT x.is_incomplete THEN e.environment END, t.environment) AS environment,
    coalesce(CASE WHEN NOT x.is_incomplete THEN e.tags END, t.tags, CAST([] AS VARCHAR[])) AS tags,
    coalesce(CASE WHEN NOT x.is_incomplete THEN e.metadata END, t.metadata, '{}') AS metadata,
    x.open_steps
FROM _traces AS t
JOIN _extents AS x ON x.trace_id = t.trace_id
LEFT JOIN _exchanges AS e ON e.trace_id = t.trace_id
LEFT JOIN early_inputs ON early_inputs.trace_id = t.trace_id
LEFT JOIN trajectories ON trajectories.trace_id = t.trace_id
LEFT JOIN bills ON bills.trace_id = t.trace_id
