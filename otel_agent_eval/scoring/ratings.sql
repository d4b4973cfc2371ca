-- Each record's mean rating. Ratings of this feedback count before those of the whole answer.
SELECT
    trace_id,
    coalesce(avg(rating) FILTER (feedback = $feedback), avg(rating) FILTER (feedback IS NULL))
FROM annotations
SEMI JOIN records USING (trace_id)
WHERE source = $source AND rating IS NOT NULL AND (feedback = $feedback OR feedback IS NULL)
GROUP BY trace_id
ORDER BY trace_id
