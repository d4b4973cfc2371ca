SELECT
    version, epoch_ms(start_time) // $width_ms AS bucket,
    median(duration_ms) AS value, count(*) AS n
FROM (@records)
ANTI JOIN _untimed_runs USING (trace_id)
WHERE app = $app AND start_time >= $since AND duration_ms IS NOT NULL
GROUP BY ALL
ORDER BY bucket
