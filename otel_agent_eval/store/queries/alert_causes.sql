-- The examined live records in an alert's window, counted by whether they have a cause and by
-- what has looked at them.
SELECT
    app, version, environment,
    coalesce(list_contains([f.cause FOR f IN findings], $cause), false) AS has_cause,
    status = 'incomplete' AS is_unfinished,
    list_sort([e.detector FOR e IN examinations IF e.status <> 'failed']) AS detectors,
    list_sort([
        s.feedback FOR s IN scores
        IF s.status <> 'error' AND NOT ($needs_llm AND coalesce(s.judge, '') = 'local')
    ]) AS feedbacks,
    count(*) AS n, min(start_time) AS since
FROM _listed_records ANTI JOIN _experiment_runs_written USING (trace_id)
WHERE end_time >= $since AND NOT is_pending
GROUP BY ALL
ORDER BY app, version, environment
