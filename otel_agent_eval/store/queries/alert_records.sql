-- A value for each live record in an alert's window. One that is unknown is left out.
WITH thumbs AS (
    SELECT trace_id, avg(rating) AS rating
    FROM _latest_annotations
    WHERE $measure = 'thumbs' AND source = 'user' AND feedback IS NULL
    GROUP BY trace_id
)
SELECT app, version, list(measured) AS measured
FROM (
    SELECT
        app, version,
        CASE
            WHEN $measure = 'thumbs' THEN rating
            WHEN status = 'incomplete' THEN NULL
            WHEN $measure = 'error_rate' THEN CAST(status = 'error' AS DOUBLE)
            WHEN $measure = 'latency_ms' THEN duration_ms
            WHEN n_model_calls = 0 THEN 0
            WHEN $measure = 'tokens' THEN tokens
            WHEN $measure = 'cost_usd' THEN cost_usd
        END AS measured
    FROM _listed_records
    ANTI JOIN _experiment_runs_written USING (trace_id)
    LEFT JOIN thumbs USING (trace_id)
    WHERE start_time >= $since
)
WHERE measured IS NOT NULL
GROUP BY ALL
ORDER BY app, version
