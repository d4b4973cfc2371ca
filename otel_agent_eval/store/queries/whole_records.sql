-- Records with their whole texts. `after` is a place in the order, which newer records do not move.
WITH ranked AS NOT MATERIALIZED (
    SELECT trace_id, start_time, coalesce(CAST(place AS DOUBLE), 'infinity') AS place FROM (@matching)
),
page AS (
    FROM ranked
    WHERE $after_id IS NULL OR (place, -epoch_us(start_time), trace_id) > (
        CAST($after_place AS DOUBLE), -CAST($after_us AS BIGINT), CAST($after_id AS VARCHAR)
    )
    ORDER BY place, start_time DESC, trace_id
    LIMIT $size OFFSET $skip
)
SELECT s.* EXCLUDE (steps), prompt_version, place, epoch_us(start_time) AS start_us
FROM page
JOIN _summaries AS s USING (start_time, trace_id)
LEFT JOIN _prompt_versions USING (trace_id)
ORDER BY place, start_time DESC, trace_id
