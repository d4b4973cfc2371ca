-- A value for each live record's score in an alert's window.
SELECT
    app, version, environment, feedback, _judged_by(judge, judge_version) AS judged_by,
    list(measured) AS measured, min(start_time) AS since
FROM (
    SELECT
        *,
        CASE $measure
            WHEN 'mean' THEN value
            WHEN 'skip_rate' THEN CAST(status = 'skipped' AS DOUBLE)
            WHEN 'error_rate' THEN CAST(status = 'error' AS DOUBLE)
        END AS measured
    FROM (
        SELECT app, version, environment, start_time, unnest(scores, max_depth := 2)
        FROM _listed_records ANTI JOIN _experiment_runs_written USING (trace_id)
        WHERE end_time >= $since
    )
    WHERE $feedback IS NULL OR feedback = $feedback
)
WHERE measured IS NOT NULL
GROUP BY ALL
ORDER BY app, version, environment, feedback, judged_by
