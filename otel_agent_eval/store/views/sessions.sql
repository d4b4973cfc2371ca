-- One row per conversation or LangGraph thread of an app.
WITH turns AS (
    SELECT
        *,
        row_number() OVER (PARTITION BY app, session_id ORDER BY start_time, trace_id) AS turn,
        count(*) OVER (PARTITION BY app, session_id) AS n_turns
    FROM records
    WHERE session_id IS NOT NULL
),
steps AS (
    SELECT
        t.app, t.session_id, s.trace_id, s.paused, s.step,
        max_by(s.trace_id, s.step) OVER (
            PARTITION BY t.app, t.session_id, s.step.name
        ) AS last_run_in
    FROM _steps AS s
    JOIN _traces AS t ON t.trace_id = s.trace_id
    WHERE t.session_id IS NOT NULL
),
-- A paused step runs again on resume, and only that run counts.
trajectories AS (
    SELECT
        app, session_id,
        list_transform(list_sort(array_agg(step)), lambda s: s.name) AS trajectory
    FROM steps
    WHERE NOT paused OR last_run_in = trace_id
    GROUP BY app, session_id
),
totals AS (
    SELECT
        session_id, app,
        max(CASE WHEN turn = n_turns THEN version END) AS version,
        min(start_time) AS start_time,
        max(end_time) AS end_time,
        CASE WHEN count(duration_ms) = count(*) THEN sum(duration_ms) END AS duration_ms,
        max(CASE WHEN turn = n_turns THEN status END) AS status,
        count(*) AS n_records,
        list_transform(
            list_sort(array_agg({'turn': turn, 'id': trace_id})), lambda t: t.id
        ) AS trace_ids,
        max(CASE WHEN turn = 1 THEN input END) AS input,
        max(CASE WHEN turn = n_turns THEN output END) AS output,
        CAST(sum(input_tokens) AS BIGINT) AS input_tokens,
        CAST(sum(output_tokens) AS BIGINT) AS output_tokens,
        CASE
            WHEN count(cost_usd) = count(coalesce(input_tokens, output_tokens)) THEN sum(cost_usd)
        END AS cost_usd
    FROM turns
    GROUP BY app, session_id
)
SELECT totals.*, coalesce(trajectories.trajectory, CAST([] AS VARCHAR[])) AS trajectory
FROM totals
LEFT JOIN trajectories
    ON trajectories.session_id = totals.session_id
    AND trajectories.app IS NOT DISTINCT FROM totals.app
