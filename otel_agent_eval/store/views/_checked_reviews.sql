-- A rating that was withdrawn or changed outside the queue, where the scores show, counts as a skip.
SELECT
    r.trace_id, r.feedback, r.author, a.rating, r.sampled_until,
    to_timestamp(r.written_ns / 1000000000) AS reviewed_at
FROM _reviews AS r
LEFT JOIN _latest_annotations AS a
    ON a.trace_id = r.trace_id
    AND a.source = 'reviewer'
    AND a.feedback IS NOT DISTINCT FROM r.feedback
    AND a.author IS NOT DISTINCT FROM r.author
    AND a.rating = r.rating
