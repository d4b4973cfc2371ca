-- A value for each live record's score in an alert's window.
SELECT app, version, feedback, judged_by, list(measured) AS measured
FROM (
    SELECT
        *,
        CASE $measure
            WHEN 'mean' THEN value
            WHEN 'skip_rate' THEN CAST(status = 'skipped' AS DOUBLE)
            WHEN 'error_rate' THEN CAST(status = 'error' AS DOUBLE)
        END AS measured
    FROM _listed_scores ANTI JOIN _experiment_runs_written USING (trace_id)
    WHERE start_time >= $since AND ($feedback IS NULL OR feedback = $feedback)
)
WHERE measured IS NOT NULL
GROUP BY ALL
ORDER BY ALL
