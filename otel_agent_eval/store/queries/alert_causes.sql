-- Whether each live record in an alert's window has a cause, among those that count for it.
WITH examined AS (
    SELECT
        app, version, environment, start_time, lookers,
        coalesce(list_contains([f.cause FOR f IN findings], $cause), false) AS has_cause
    FROM _listed_records ANTI JOIN _experiment_runs_written USING (trace_id)
    WHERE end_time >= $since AND NOT is_pending
)
SELECT
    app, version, environment, list(CAST(has_cause AS DOUBLE)) AS measured, min(start_time) AS since
FROM examined
WHERE has_cause OR list_has_any(lookers, (SELECT finders FROM _finders WHERE cause = $cause))
GROUP BY ALL
ORDER BY app, version, environment
