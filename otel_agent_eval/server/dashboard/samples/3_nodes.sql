-- The slowest nodes
SELECT node, count(*) AS runs, round(median(duration_ms), 1) AS p50_ms,
       round(quantile_cont(duration_ms, 0.99), 1) AS p99_ms
FROM spans
WHERE is_node
GROUP BY node
ORDER BY p99_ms DESC
