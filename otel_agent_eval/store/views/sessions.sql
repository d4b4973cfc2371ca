-- One row per conversation or LangGraph thread of an app.
WITH totals AS (
    SELECT
        session_id, app,
        arg_max_null(version, (start_time, trace_id)) AS version,
        min(start_time) AS start_time,
        max(end_time) AS end_time,
        CASE WHEN count(duration_ms) = count(*) THEN sum(duration_ms) END AS duration_ms,
        arg_max(status, (start_time, trace_id)) AS status,
        count(*) AS n_records,
        list_transform(
            list_sort(list({'start': start_time, 'id': trace_id})), lambda turn: turn.id
        ) AS trace_ids,
        arg_min_null(input, (start_time, trace_id)) AS input,
        arg_max_null(output, (start_time, trace_id)) AS output,
        CAST(_total_usage(input_tokens, n_model_calls) AS BIGINT) AS input_tokens,
        CAST(_total_usage(output_tokens, n_model_calls) AS BIGINT) AS output_tokens,
        _total_usage(cost_usd, n_model_calls) AS cost_usd,
        CAST(sum(n_model_calls) AS BIGINT) AS n_model_calls
    FROM records
    WHERE session_id IS NOT NULL
    GROUP BY app, session_id
),
steps AS (
    SELECT
        app, session_id, bool_or(paused) AS has_paused,
        list_sort(list({'step': step, 'paused': paused, 'trace_id': trace_id})) AS taken
    FROM _session_steps
    GROUP BY app, session_id
)
SELECT
    totals.* EXCLUDE (n_model_calls),
    -- A paused step runs again on resume, and only that run counts. Looking for it is slow.
    CASE
        WHEN has_paused THEN [
            one.step.name FOR one IN taken
            IF NOT one.paused OR one.trace_id
                = [other.trace_id FOR other IN taken IF other.step.name = one.step.name][-1]
        ]
        ELSE coalesce([one.step.name FOR one IN taken], CAST([] AS VARCHAR[]))
    END AS trajectory,
    totals.n_model_calls
FROM totals
LEFT JOIN steps ON steps.session_id = totals.session_id AND steps.app IS NOT DISTINCT FROM totals.app
