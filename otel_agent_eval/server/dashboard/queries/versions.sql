SELECT
    version,
    count(*) AS n,
    count(*) FILTER (status = 'error') AS n_failed,
    count(*) FILTER (status = 'incomplete') AS n_incomplete,
    min(start_time) AS first_time,
    max(start_time) AS last_time,
    quantile_cont(duration_ms, 0.5) FILTER (is_run) AS p50_ms,
    quantile_cont(duration_ms, 0.99) FILTER (is_run) AS p99_ms,
    avg(tokens) FILTER (is_run) AS tokens,
    count(tokens) FILTER (is_run) - count(cost_usd) FILTER (is_run) AS n_unpriced,
    -- A cost that leaves out the calls of unknown price would pass for the whole.
    CASE WHEN n_unpriced = 0 THEN avg(cost_usd) FILTER (is_run) END AS cost_usd,
    histogram(cause) AS causes
FROM (
    SELECT *, kind IS NULL AS is_run FROM kept.records LEFT JOIN kept.unlike_runs USING (trace_id)
)
WHERE app = $app AND start_time >= $since
GROUP BY version
ORDER BY min(start_time) DESC, version
