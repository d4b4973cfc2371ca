-- The ids to give tombstones, each with whether it is that of a record.
WITH chosen AS MATERIALIZED (SELECT unnest(from_json($ids, '["VARCHAR"]')) AS trace_id)
SELECT trace_id, trace_id IN (SELECT trace_id FROM _extents) FROM chosen
UNION ALL
-- The names by which other tools' evaluations know these traces.
SELECT DISTINCT external_id, false FROM _spans_written SEMI JOIN chosen USING (trace_id)
WHERE external_id IS NOT NULL
    AND ($is_erasure OR external_id IN (SELECT external_id FROM _evaluations_written))
UNION ALL
-- A score whose spans never came has no labels, so only its age can choose it.
SELECT trace_id, false
FROM (
    SELECT trace_id, written_ns FROM _scores_written
    UNION ALL
    SELECT trace_id, written_ns FROM _evaluations_written WHERE trace_id IS NOT NULL
)
ANTI JOIN _traces USING (trace_id)
WHERE $app IS NULL AND NOT $is_erasure
GROUP BY trace_id
HAVING max(written_ns) < epoch_ns(CAST($before AS TIMESTAMPTZ))
