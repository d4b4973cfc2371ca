-- A value for each live record in an alert's window. One that is unknown is left out.
WITH thumbs AS (
    SELECT trace_id, avg(rating) AS rating
    FROM _latest_annotations
    WHERE $measure = 'thumbs' AND source = 'user' AND feedback IS NULL
        AND rated_ns >= epoch_ns(CAST($since AS TIMESTAMPTZ))
    GROUP BY trace_id
),
-- A run that never ends is taken to have failed at `over_at`.
runs AS (
    SELECT
        *, status = 'incomplete' AS is_unfinished,
        coalesce(list_contains([f.cause FOR f IN findings], 'hung'), false) AS has_hung,
        if(is_unfinished AND NOT has_hung, end_time + $hung_after, end_time) AS over_at,
        epoch_ms(least(if(is_unfinished, end_time + $hung_after, end_time), $now))
            - epoch_ms(start_time) AS waited_ms
    FROM _listed_records ANTI JOIN _experiment_runs_written USING (trace_id)
)
SELECT
    app, version, environment, list(measured) AS measured, min(start_time) AS since,
    count(*) FILTER (is_unfinished AND $measure <> 'thumbs') AS n_unfinished
FROM (
    SELECT
        app, version, environment, start_time, is_unfinished,
        CASE
            WHEN $measure = 'thumbs' THEN rating
            WHEN is_unfinished THEN CASE
                WHEN $measure = 'error_rate' AND over_at <= $now THEN 1
                -- Its last span may only be on its way.
                WHEN $measure = 'latency_ms' AND end_time <= $now - INTERVAL 1 MINUTE
                    AND waited_ms > $bound THEN waited_ms
                -- It was last seen running past the bound.
                WHEN $measure = 'latency_ms' AND len(open_steps) > 0
                    AND epoch_ms(end_time) - epoch_ms(start_time) > $bound THEN waited_ms
            END
            WHEN $measure = 'error_rate' THEN CAST(status = 'error' AS DOUBLE)
            WHEN $measure = 'latency_ms' THEN duration_ms
            WHEN n_model_calls = 0 THEN 0
            WHEN $measure = 'tokens' THEN tokens
            WHEN $measure = 'cost_usd' THEN cost_usd
        END AS measured
    FROM runs LEFT JOIN thumbs USING (trace_id)
    WHERE $measure = 'thumbs' OR over_at >= $since
)
WHERE measured IS NOT NULL
GROUP BY ALL
ORDER BY app, version, environment
