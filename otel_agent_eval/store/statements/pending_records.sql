-- The records that some detector has yet to examine, in batches that each lie in few row groups.
WITH chosen AS (
    SELECT
        trace_id, revision, n_spans, first_written_ns, rewritten_ns, first_scored_at, last_scored_at,
        -- Each of the given detectors that is still to run, by its place among them.
        [
            place FOR place IN range(len(CAST($detectors AS VARCHAR[])))
            IF $again OR len([
                e FOR e IN coalesce(examinations, [])
                IF e.detector = $detectors[place + 1] AND e.detector_version = $versions[place + 1]
                    AND (e.status = 'done' OR (e.status = 'failed' AND NOT $retry_failed))
            ]) = 0
        ] AS due,
        is_pending
    FROM @examined
    WHERE (is_pending OR may_hang OR len(due) > 0) AND @condition
    ORDER BY start_time DESC
    LIMIT $most
),
numbered AS (
    SELECT
        *,
        (sum(n_spans) OVER (ORDER BY first_written_ns DESC ROWS UNBOUNDED PRECEDING) - 1) // $size
            AS number
    FROM chosen
)
SELECT
    to_json(list([to_json(trace_id), to_json(revision), to_json(is_pending), to_json(due)])),
    min(first_written_ns), max(rewritten_ns),
    epoch_ns(min(first_scored_at)) - 1000000, epoch_ns(max(last_scored_at)) + 1000000
FROM numbered
GROUP BY number
ORDER BY number
