-- Graph nodes and tool calls, by the rules of model/steps.py. `step` sorts in a trajectory's order.
WITH named AS (
    SELECT DISTINCT
        trace_id, span_id, coalesce(parent_span_id, '') AS above, start_ns, end_ns, paused, is_node,
        step AS superstep, status_code = 2 AS failed, tool_name, tool_call_id,
        coalesce(scope, '') AS tracer,
        CASE
            WHEN kind = 2 OR has_remote_parent THEN 2
            WHEN kind = 3 OR name LIKE 'tools/call%' THEN 1
            ELSE 0
        END AS distance,
        CASE WHEN is_node THEN node ELSE tool_name END AS step_name
    FROM (
        SELECT
            trace_id, span_id, parent_span_id, name, start_ns, end_ns, paused, is_node, node, step,
            status_code, tool_name, tool_call_id, scope, kind, has_remote_parent
        FROM _spans_written
        WHERE open_state IS NULL
        UNION ALL
        SELECT
            trace_id, span_id, parent_span_id, name, start_ns, end_ns, paused, is_node, node, step,
            status_code, tool_name, tool_call_id, scope, kind, has_remote_parent
        FROM _open_spans
    ) AS so_far
    WHERE CASE WHEN is_node THEN node ELSE tool_name END IS NOT NULL
),
-- Each rule looks only at the few traces that it can bear on.
calls AS (
    SELECT
        *,
        max(CASE WHEN distance = 0 THEN end_ns END)
            OVER (PARTITION BY trace_id, tool_name ORDER BY start_ns) AS own_end_ns,
        max(CASE WHEN distance = 1 THEN end_ns END)
            OVER (PARTITION BY trace_id, tool_name ORDER BY start_ns) AS client_end_ns,
        first_value(tracer) OVER (
            PARTITION BY trace_id, tool_name, tool_call_id, distance ORDER BY start_ns, tracer
        ) AS first_tracer
    FROM named
    WHERE tool_name IS NOT NULL AND trace_id IN (
        SELECT trace_id FROM named WHERE tool_name IS NOT NULL
        GROUP BY trace_id HAVING max(distance) > 0 OR min(tracer) <> max(tracer)
    )
),
repeated_reports AS (
    SELECT c.trace_id, c.span_id
    FROM calls AS c
    LEFT JOIN calls AS p ON p.trace_id = c.trace_id AND p.span_id = c.above
    WHERE (
            (c.distance + p.distance > 0 OR c.tracer <> p.tracer)
            AND right(p.tool_name, length(c.tool_name)) = c.tool_name
        )
        OR (c.distance > 0 AND c.own_end_ns >= c.end_ns)
        OR (c.distance > 1 AND c.client_end_ns >= c.end_ns)
        OR (c.distance = 0 AND c.tool_call_id IS NOT NULL AND c.tracer <> c.first_tracer)
),
troubled AS (
    SELECT DISTINCT
        trace_id, span_id, parent_span_id, start_ns, end_ns, is_node, step AS superstep,
        status_code = 2 AS failed, span_type = 'generation' AS is_reply, tool_call_id, tool_args,
        CASE WHEN is_node THEN node ELSE tool_name END AS step_name
    FROM _spans_written
    WHERE trace_id IN (SELECT trace_id FROM named WHERE failed)
        AND NOT coalesce(is_log, false) AND open_state IS NULL
),
attempts AS (
    SELECT
        *,
        sum(CASE WHEN is_reply THEN 1 ELSE 0 END)
            OVER (PARTITION BY trace_id, parent_span_id ORDER BY start_ns) AS n_replies,
        max(start_ns) OVER (PARTITION BY trace_id, step_name, superstep) AS latest_ns
    FROM troubled
),
retried AS (
    SELECT trace_id, span_id, end_ns
    FROM (
        SELECT
            *,
            first_value({'start_ns': start_ns, 'span_id': span_id}) OVER (
                PARTITION BY
                    trace_id, parent_span_id, step_name, superstep, tool_call_id, tool_args, n_replies
                ORDER BY start_ns DESC, end_ns DESC, failed, span_id DESC
            ) AS newest
        FROM attempts
        WHERE step_name IS NOT NULL
    ) AS alike
    WHERE failed AND newest.span_id <> span_id AND newest.start_ns >= end_ns
),
-- Spark cannot walk a tree, so this goes up through three levels of an attempt.
repeated_inside AS (
    SELECT s.trace_id, s.span_id
    FROM attempts AS s
    LEFT JOIN troubled AS p1 ON p1.trace_id = s.trace_id AND p1.span_id = s.parent_span_id
    LEFT JOIN troubled AS p2 ON p2.trace_id = s.trace_id AND p2.span_id = p1.parent_span_id
    LEFT JOIN retried AS r1 ON r1.trace_id = s.trace_id AND r1.span_id = s.parent_span_id
    LEFT JOIN retried AS r2 ON r2.trace_id = s.trace_id AND r2.span_id = p1.parent_span_id
    LEFT JOIN retried AS r3 ON r3.trace_id = s.trace_id AND r3.span_id = p2.parent_span_id
    WHERE (s.is_node OR s.failed) AND s.latest_ns > s.start_ns
        AND s.latest_ns >= least(r1.end_ns, r2.end_ns, r3.end_ns)
),
left_out AS (
    SELECT trace_id, span_id FROM repeated_reports
    UNION SELECT trace_id, span_id FROM retried
    UNION SELECT trace_id, span_id FROM repeated_inside
),
tied AS (
    SELECT
        s.trace_id, s.span_id, s.start_ns, s.end_ns,
        coalesce(h.above, s.above) AS above,
        coalesce(CASE WHEN h.span_id IS NULL THEN s.superstep ELSE h.superstep END, 0) AS superstep,
        coalesce(h.end_ns, s.end_ns) AS holder_end_ns,
        coalesce(h.span_id <> s.span_id, false) AS is_held,
        max(s.end_ns) OVER (PARTITION BY s.trace_id, s.start_ns, coalesce(h.above, s.above))
            AS siblings_end_ns
    FROM named AS s
    JOIN (
        SELECT trace_id, start_ns FROM named GROUP BY trace_id, start_ns HAVING count(*) > 1
    ) AS t ON t.trace_id = s.trace_id AND t.start_ns = s.start_ns
    LEFT JOIN named AS h ON h.trace_id = s.trace_id
        AND h.span_id = CASE WHEN NOT s.is_node THEN s.above END
),
places AS (
    SELECT
        trace_id, span_id,
        row_number() OVER (
            PARTITION BY trace_id, start_ns
            ORDER BY siblings_end_ns DESC, above, superstep, holder_end_ns, is_held, end_ns, span_id
        ) AS place
    FROM tied
)
SELECT
    s.trace_id, s.paused,
    {'start_ns': s.start_ns, 'place': CAST(coalesce(p.place, 1) AS BIGINT), 'name': s.step_name}
        AS step
FROM named AS s
LEFT JOIN places AS p ON p.trace_id = s.trace_id AND p.span_id = s.span_id
LEFT JOIN left_out AS l ON l.trace_id = s.trace_id AND l.span_id = s.span_id
WHERE l.span_id IS NULL
