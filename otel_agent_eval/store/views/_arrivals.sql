-- When each record's spans reached the store. A span that is sent again is nothing new, and
-- nor is the report of an open step.
WITH spans_once AS (
    SELECT
        trace_id, min(written_ns) AS first_ns, max(written_ns) AS rewritten_ns,
        min(CASE WHEN open_state IS NULL THEN end_ns END) AS end_ns,
        min(CASE WHEN open_state IS NULL THEN written_ns END) AS written_ns
    FROM _spans_written
    GROUP BY trace_id, span_id
),
times AS (
    SELECT
        trace_id,
        coalesce(max(least(end_ns, written_ns)), 0) AS last_ended_ns,
        min(first_ns) AS first_written_ns,
        coalesce(max(written_ns), 0) AS last_written_ns,
        max(rewritten_ns) AS rewritten_ns,
        count(*) AS n_spans
    FROM spans_once
    GROUP BY trace_id
)
SELECT
    t.trace_id, t.app, t.version, t.start_time, x.open_steps, x.is_incomplete,
    times.last_ended_ns, times.first_written_ns, times.last_written_ns,
    times.rewritten_ns, times.n_spans
FROM _traces AS t
JOIN _extents AS x ON x.trace_id = t.trace_id
JOIN times ON times.trace_id = t.trace_id
