SELECT *, count(*) OVER () AS total
FROM experiments
ORDER BY start_time DESC, experiment_id
LIMIT $size OFFSET $skip
