-- The entry that each record's input and output come from, by the rules of model/entries.py.
WITH entries AS (
    SELECT
        trace_id, span_id, parent_span_id, name, span_type, session_id, start_ns, end_ns, paused,
        user_id, environment, tags, metadata,
        failed, is_ours, record_input, record_output,
        record_input IS NULL AND record_output IS NULL AS is_blank,
        bool_or(span_type = 'agent' AND coalesce(record_input, record_output) IS NOT NULL)
            OVER (PARTITION BY trace_id) AS has_agent_text,
        min(span_id) OVER (PARTITION BY trace_id) <> max(span_id) OVER (PARTITION BY trace_id)
            AS has_rivals
    FROM _texts
    WHERE is_entry
),
-- Time is cut into slots as long as the mean entry, so that only neighbours are compared.
rivals AS (
    SELECT *, CAST(avg(abs(end_ns - start_ns)) OVER (PARTITION BY trace_id) AS BIGINT) + 1 AS slot_ns
    FROM entries
    WHERE has_rivals
),
-- An entry is found by each slot that it lasts into, and by its id.
findable AS (
    SELECT
        trace_id, span_id, parent_span_id, span_type, start_ns, end_ns,
        is_blank AND has_agent_text AND NOT is_ours AS is_hollow,
        unnest(list_concat(
            [span_id], CAST(generate_series(start_ns // slot_ns, end_ns // slot_ns) AS VARCHAR[])
        )) AS handle
    FROM rivals
),
-- What the other spans of the trace say of each entry. Most traces have one, and need none of this.
nested AS (
    SELECT DISTINCT e.trace_id, e.span_id
    FROM (
        SELECT
            trace_id, span_id, parent_span_id, span_type, start_ns, end_ns,
            unnest([parent_span_id, CAST(start_ns // slot_ns AS VARCHAR)]) AS handle
        FROM rivals
    ) AS e
    JOIN findable AS s ON s.trace_id = e.trace_id AND s.handle = e.handle
    WHERE (s.span_type = 'agent' OR e.span_type <> 'agent') AND NOT s.is_hollow
        AND (e.parent_span_id = s.span_id OR (
            e.parent_span_id IS DISTINCT FROM s.parent_span_id
            AND s.start_ns <= e.start_ns AND e.end_ns <= s.end_ns
            AND e.end_ns - e.start_ns < s.end_ns - s.start_ns
        ))
),
lookups AS (
    SELECT e.trace_id, e.span_id, count(DISTINCT s.span_id) AS n_lookups
    FROM (
        SELECT DISTINCT
            s.trace_id, s.span_id, s.start_ns, s.end_ns,
            CAST(s.start_ns // r.slot_ns AS VARCHAR) AS handle
        FROM _spans_written AS s
        JOIN (SELECT DISTINCT trace_id, slot_ns FROM rivals) AS r ON r.trace_id = s.trace_id
        WHERE s.span_type IN ('retrieval', 'tool')
    ) AS s
    JOIN findable AS e ON e.trace_id = s.trace_id AND e.handle = s.handle
    WHERE e.start_ns <= s.start_ns AND s.end_ns <= e.end_ns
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
                e.is_blank AND (e.is_ours OR e.has_agent_text),
                e.span_type IN ('retrieval', 'tool'), n.span_id IS NOT NULL, e.is_continued,
                e.session_id IS NULL, coalesce(l.n_lookups, 0) DESC, e.span_type <> 'agent',
                NOT e.failed, left(coalesce(e.record_output, ''), 1) = '{',
                length(coalesce(e.record_output, '')) DESC, e.end_ns DESC, e.span_id
        ) AS place
    FROM continued AS e
    LEFT JOIN nested AS n ON n.trace_id = e.trace_id AND n.span_id = e.span_id
    LEFT JOIN lookups AS l ON l.trace_id = e.trace_id AND l.span_id = e.span_id
)
SELECT
    trace_id, span_id, start_ns, end_ns, failed, is_ours, record_input, record_output,
    user_id, environment, tags, metadata
FROM ranked
WHERE place = 1
