-- The traces that were rated and have no span, with how many annotations each has.
SELECT trace_id, count(*) FILTER (rating IS NOT NULL OR note IS NOT NULL)
FROM _latest_annotations
ANTI JOIN _spans_written USING (trace_id)
WHERE trace_id IS NOT NULL
GROUP BY trace_id
HAVING $before IS NULL OR max(written_ns) < epoch_ns(CAST($before AS TIMESTAMPTZ))
