-- The entry that each record's input and output come from, by the rules of model/entries.py.
WITH entries AS (
    SELECT
        trace_id, span_id, parent_span_id, name, span_type, session_id, start_ns, end_ns, paused,
        status_code = 2 AS failed, record_input, record_output,
        user_id, environment, tags, metadata,
        min(span_id) OVER (PARTITION BY trace_id) <> max(span_id) OVER (PARTITION BY trace_id)
            AS has_rivals
    FROM _spans_written
    WHERE is_entry
),
rivals AS (SELECT * FROM entries WHERE has_rivals),
-- What the other spans of the trace say of each entry. Most traces have one, and need none of this.
measured AS (
    SELECT
        e.trace_id, e.span_id,
        bool_or(s.is_entry AND (s.span_type = 'agent' OR e.span_type <> 'agent') AND (
            coalesce(e.parent_span_id = s.span_id, false) OR (
                e.parent_span_id IS DISTINCT FROM s.parent_span_id
                AND s.start_ns <= e.start_ns AND e.end_ns <= s.end_ns
                AND e.end_ns - e.start_ns < s.end_ns - s.start_ns
            )
        )) AS is_nested,
        count(DISTINCT CASE
            WHEN s.span_type IN ('retrieval', 'tool')
                AND e.start_ns <= s.start_ns AND s.end_ns <= e.end_ns
            THEN s.span_id
        END) AS n_lookups
    FROM rivals AS e
    JOIN _spans_written AS s ON s.trace_id = e.trace_id
    GROUP BY e.trace_id, e.span_id
),
continued AS (
    SELECT
        *,
        (paused OR failed) AND start_ns < max(start_ns) OVER (
            PARTITION BY trace_id, name, session_id, record_input
        ) AS is_continued
    FROM entries
),
ranked AS (
    SELECT
        e.*,
        row_number() OVER (
            PARTITION BY e.trace_id
            ORDER BY
                e.record_input IS NULL AND e.record_output IS NULL,
                e.span_type IN ('retrieval', 'tool'), m.is_nested, e.is_continued,
                e.session_id IS NULL, m.n_lookups DESC, e.span_type <> 'agent', NOT e.failed,
                left(coalesce(e.record_output, ''), 1) = '{',
                length(coalesce(e.record_output, '')) DESC, e.end_ns DESC, e.span_id
        ) AS place
    FROM continued AS e
    LEFT JOIN measured AS m ON m.trace_id = e.trace_id AND m.span_id = e.span_id
)
SELECT trace_id, span_id, failed, record_input, record_output, user_id, environment, tags, metadata
FROM ranked
WHERE place = 1
