-- A problem's records by hour, day or week. It starts early enough to show the time before it.
WITH looked_at AS (
    SELECT
        e.start_time,
        e.trace_id IN (SELECT trace_id FROM _problem_findings WHERE problem_id = $id) AS has_it
    FROM _examined AS e
    JOIN _records AS r USING (trace_id)
    ANTI JOIN _experiment_runs_written USING (trace_id)
    WHERE e.app IS NOT DISTINCT FROM $app AND r.environment IS NOT DISTINCT FROM $environment AND (
        list_contains([f.cause FOR f IN e.findings], $cause)
        OR list_has_any(e.lookers, (SELECT finders FROM _finders WHERE cause = $cause))
    )
),
shown AS (
    FROM looked_at
    QUALIFY epoch(start_time) >= epoch($first_seen) - greatest(
        epoch(max(start_time) OVER ()) - epoch($first_seen), 7 * 86400
    )
),
scale AS (
    SELECT
        (epoch(max(start_time)) - epoch(min(start_time))) / 86400 AS days,
        CASE WHEN days <= 2 THEN 'hour' WHEN days <= 60 THEN 'day' ELSE 'week' END AS unit
    FROM shown
)
SELECT
    date_trunc(unit, start_time) AS period, unit, count(*) FILTER (has_it) AS records,
    count(*) AS examined
FROM shown, scale
GROUP BY ALL
ORDER BY period
