-- The likely cause of each record's trouble. Every rule adds findings, and the first in `priority`
-- wins. docs/diagnosis.md states the rules in words.
WITH steps AS (
    SELECT DISTINCT
        trace_id, span_id, parent_span_id, name, span_type, node, is_node, step, is_entry,
        start_ns, end_ns,
        status_code = 2 AND coalesce(left(status_message, 40) LIKE '%CancelledError%', false)
            AS cancelled,
        status_code = 2 AND NOT cancelled AS failed,
        CASE WHEN status_code = 2 THEN status_message END AS message,
        query_text,
        is_entry OR span_type <> 'other' OR node IS NOT NULL OR tool_name IS NOT NULL
            OR coalesce(scope = 'otel_agent_eval', false) AS is_agent_work,
        coalesce(
            CASE WHEN span_type = 'retrieval' THEN query_text END,
            CASE WHEN tool_name IS NOT NULL AND NOT paused THEN tool_args END
        ) AS request,
        span_type = 'retrieval' OR retrieved_context IS NOT NULL AS is_search,
        -- DuckDB 1.4 joins an empty list to NULL.
        retrieved_context IS NOT NULL
            AND length(trim(coalesce(array_to_string(retrieved_context, ''), ''))) = 0 AS is_empty
    FROM _spans_written
),
-- A feedback may have any name, so its details say what it is. Other tools' scores have only names.
latest AS (
    SELECT
        trace_id, feedback, value, status, reason, higher_is_better, judge,
        -- What has another shape is read as null.
        unnest(from_json(coalesce(details, '{}'), '{
            "kind": "VARCHAR", "unsure": "BOOLEAN", "refusal": "BOOLEAN", "written_by": "VARCHAR",
            "unused_searches": ["VARCHAR"],
            "claims": [{
                "claim": "VARCHAR", "support": "DOUBLE", "verdict": "VARCHAR", "reason": "VARCHAR",
                "contradicted": "BOOLEAN", "span_id": "VARCHAR", "written_by": "VARCHAR"
            }],
            "chunks": [{"span_id": "VARCHAR", "relevance": "DOUBLE", "unsure": "BOOLEAN"}],
            "actual": [{"span_id": "VARCHAR", "mark": "VARCHAR", "partner": "BIGINT"}],
            "mode": "VARCHAR"
        }'))
    FROM scores
    -- A judge's newer version supersedes the older.
    QUALIFY row_number() OVER (PARTITION BY trace_id, feedback, judge ORDER BY scored_at DESC) = 1
),
judged AS (
    SELECT
        * EXCLUDE (kind),
        coalesce(kind, replace(replace(lower(feedback), ' ', '_'), '-', '_')) AS kind
    FROM latest
    -- Groundedness has no value without evidence, but still tells of a search that was left out.
    WHERE status = 'ok' OR (status = 'skipped' AND unused_searches IS NOT NULL)
),
verdicts AS (
    SELECT
        trace_id, judge, unused_searches,
        claim['claim'] AS claim, claim['support'] AS support, claim['reason'] AS reason,
        claim['span_id'] AS evidence_span_id, claim['written_by'] AS written_by,
        coalesce(claim['contradicted'], false) AS contradicted,
        coalesce(claim['verdict'] = 'unsupported', claim['support'] < 0.5) AS is_unsupported
    FROM (SELECT trace_id, judge, unused_searches, unnest(claims) AS claim FROM judged) AS each_claim
),
relevances AS (
    SELECT
        trace_id, chunk['span_id'] AS span_id,
        arg_max(judge, chunk['relevance']) AS judge,
        bool_and(chunk['relevance'] < 0.5 AND chunk['unsure'] IS NULL) AS is_off_topic,
        bool_or(chunk['relevance'] >= 0.5 AND chunk['unsure'] IS NULL) AS has_answer
    FROM (SELECT trace_id, judge, unnest(chunks) AS chunk FROM judged) AS each_chunk
    GROUP BY trace_id, chunk['span_id']
),
answer_faults AS (
    SELECT
        trace_id, judge, written_by, claim, contradicted, support AS place,
        CASE
            WHEN unused_searches IS NOT NULL AND NOT contradicted THEN 'skipped_search'
            ELSE 'unsupported_answer'
        END AS cause,
        CASE
            WHEN cause = 'skipped_search'
            THEN 'it stated ' || coalesce('"' || claim || '"', 'a claim')
                || ' without using ' || array_to_string(unused_searches, ' or ')
            ELSE 'the evidence does not support ' || coalesce('"' || claim || '"', 'a claim')
                || coalesce(': ' || reason, '')
        END AS reason
    FROM verdicts
    WHERE is_unsupported
    UNION ALL
    SELECT
        trace_id, judge, NULL, NULL, false, value, 'unsupported_answer',
        'the evidence does not support the answer' || coalesce(': ' || reason, '')
    FROM judged
    WHERE kind = 'groundedness' AND claims IS NULL AND value < 0.5
    UNION ALL
    SELECT
        trace_id, judge, written_by, NULL, false, value,
        -- To decline may be right, so a refusal has no cause of its own unless there was an answer.
        CASE
            WHEN refusal IS NOT true THEN 'off_topic_answer' WHEN was_answerable THEN 'false_refusal'
        END,
        CASE
            WHEN refusal THEN 'it declined, although a retrieved chunk had the answer'
            ELSE 'the answer misses the question' || coalesce(': ' || reason, '')
        END
    FROM judged
    LEFT JOIN (
        SELECT trace_id, bool_or(has_answer) AS was_answerable FROM relevances GROUP BY trace_id
    ) AS retrieved USING (trace_id)
    WHERE kind = 'answer_relevance' AND value < 0.5 AND unsure IS NULL
),
-- Our own scores name the span that wrote the text. For others it is the first model call whose
-- reply holds it, or failing that the last model call, the last node or the run itself.
unattributed AS (
    SELECT
        f.trace_id,
        trim(CAST(to_json(left(coalesce(arg_min(f.claim, f.place), max(e.record_output)), 60))
            AS VARCHAR), '"') AS words
    FROM answer_faults AS f
    LEFT JOIN _entries AS e ON e.trace_id = f.trace_id
    WHERE f.written_by IS NULL
    GROUP BY f.trace_id
),
writers AS (
    SELECT s.trace_id, s.span_id
    FROM _spans_written AS s
    JOIN unattributed AS u ON u.trace_id = s.trace_id
    QUALIFY row_number() OVER (
        PARTITION BY s.trace_id
        ORDER BY
            s.span_type <> 'generation',
            CASE WHEN s.span_type = 'generation' AND contains(s.output, u.words) THEN s.end_ns END
                NULLS LAST,
            NOT s.is_node, NOT s.is_entry, s.start_ns DESC, s.span_id
    ) = 1
),
-- A search is blamed only for an answer that suffered as a bad search makes it suffer.
spoiled AS (
    SELECT
        trace_id,
        bool_or(cause = 'off_topic_answer' OR cause IS NULL) AS is_unanswered,
        bool_or(cause = 'unsupported_answer') AND NOT bool_or(contradicted) AS is_invented
    FROM (
        SELECT trace_id, cause, contradicted FROM answer_faults
        UNION ALL
        SELECT trace_id, 'off_topic_answer', false FROM judged
        WHERE kind = 'correctness' AND value < 0.5 AND unsure IS NULL
    ) AS faults
    GROUP BY trace_id
),
searches AS (
    SELECT
        s.*, spoiled.is_unanswered, spoiled.is_invented,
        CASE WHEN NOT s.is_empty THEN coalesce(r.judge, whole.judge) END AS judge,
        s.is_empty OR coalesce(r.is_off_topic, whole.best < 0.5, false) AS missed
    FROM steps AS s
    JOIN spoiled ON spoiled.trace_id = s.trace_id
    LEFT JOIN relevances AS r ON r.trace_id = s.trace_id AND r.span_id = s.span_id
    LEFT JOIN (
        SELECT trace_id, max(value) AS best, arg_max(judge, value) AS judge FROM judged
        WHERE kind = 'context_relevance' AND chunks IS NULL
        GROUP BY trace_id
    ) AS whole ON whole.trace_id = s.trace_id
    WHERE s.is_search AND s.message IS NULL AND NOT s.failed
),
misses AS (
    SELECT s.*
    FROM searches AS s
    -- The outer one's chunks are what went on to the answer.
    ANTI JOIN searches AS wrapper
        ON wrapper.trace_id = s.trace_id AND wrapper.span_id = s.parent_span_id
    QUALIFY bool_and(s.missed) OVER (PARTITION BY s.trace_id, coalesce(s.node, s.name))
),
failed_runs AS (
    SELECT
        *,
        -- A retry has the same arguments. A model call may fall back on another model.
        max(CASE WHEN NOT (failed OR cancelled) THEN start_ns END) OVER (
            PARTITION BY
                trace_id, CASE WHEN request IS NULL THEN node END,
                CASE WHEN span_type <> 'generation' THEN name END, request
        ) >= end_ns
        OR max(CASE WHEN name = 'RunnableWithFallbacks' AND NOT failed THEN end_ns END) OVER (
            PARTITION BY trace_id, node ORDER BY start_ns
        ) >= end_ns AS made_good,
        bool_or(failed AND (is_entry OR parent_span_id IS NULL)) OVER (
            PARTITION BY trace_id
        ) AS run_failed
    FROM steps
    WHERE trace_id IN (SELECT trace_id FROM steps WHERE failed)
),
-- A failure passes up through its parents. It began in the span with no failed child.
failed_steps AS (SELECT * FROM failed_runs WHERE failed),
failures AS (
    SELECT f.*, parent.span_id IS NOT NULL AS parent_failed
    FROM failed_steps AS f
    LEFT JOIN failed_steps AS parent
        ON parent.trace_id = f.trace_id AND parent.span_id = f.parent_span_id
    ANTI JOIN failed_steps AS child
        ON child.trace_id = f.trace_id AND child.parent_span_id = f.span_id
),
calls AS (SELECT * FROM steps WHERE request IS NOT NULL AND NOT (failed OR cancelled)),
same_calls AS (
    SELECT c.*
    FROM calls AS c
    ANTI JOIN calls AS wrapper
        ON wrapper.trace_id = c.trace_id AND wrapper.span_id = c.parent_span_id
        AND wrapper.request = c.request
    QUALIFY count(*) OVER (PARTITION BY c.trace_id, c.name, c.request, c.node) >= 3
),
-- Nodes of one superstep run side by side. So of their calls, only those of one node count.
placed_calls AS (
    SELECT
        c.trace_id, c.span_id, c.name, c.request, c.node, c.start_ns,
        CASE WHEN c.is_node THEN c.span_id ELSE c.parent_span_id END AS caller,
        coalesce(CAST(arg_max(n.step, n.start_ns) AS VARCHAR), caller) AS superstep
    FROM same_calls AS c
    LEFT JOIN steps AS n
        ON n.trace_id = c.trace_id AND n.node = c.node AND n.is_node
        AND n.start_ns <= c.start_ns AND c.end_ns <= n.end_ns
    GROUP BY c.trace_id, c.span_id, c.name, c.request, c.node, c.start_ns, caller
),
serial_calls AS (
    SELECT * FROM placed_calls
    QUALIFY caller IS NOT DISTINCT FROM first_value(caller) OVER (
        PARTITION BY trace_id, name, request, node, superstep ORDER BY start_ns, span_id
    )
),
repeats AS (
    SELECT
        trace_id, span_id, name, start_ns,
        count(*) OVER (PARTITION BY trace_id, name, request, node) AS times,
        row_number() OVER (
            PARTITION BY trace_id, name, request, node ORDER BY start_ns, span_id
        ) AS turn
    FROM serial_calls
),
laps AS (
    SELECT
        trace_id, span_id, name, start_ns,
        count(*) OVER (PARTITION BY trace_id, name) AS times,
        row_number() OVER (PARTITION BY trace_id, name ORDER BY start_ns, span_id) AS turn
    FROM steps
    WHERE is_node
        AND trace_id IN (SELECT trace_id FROM steps WHERE message LIKE '%Recursion limit of%')
),
paths AS (
    SELECT * FROM judged
    WHERE mode IS NOT NULL AND CASE WHEN higher_is_better THEN value < 1 ELSE value > 0 END
),
taken AS (
    SELECT DISTINCT
        p.trace_id, p.reason, s.span_id, s.is_node, s.start_ns,
        p.step['partner'] AS partner,
        p.step['mark'] <> 'matched'
            AND NOT (p.step['mark'] = 'extra' AND p.mode IN ('in_order', 'superset')) AS strays
    FROM (SELECT trace_id, reason, mode, unnest(actual) AS step FROM paths) AS p
    JOIN steps AS s ON s.trace_id = p.trace_id AND s.span_id = p.step['span_id']
),
-- A step is on course if it and every expected step before it ran.
courses AS (
    SELECT
        *,
        coalesce(partner + 1 = dense_rank() OVER (
            PARTITION BY trace_id, reason ORDER BY partner NULLS LAST
        ), false) AS on_course
    FROM taken
),
-- A stray node was chosen by the step before it, and a stray tool call answers for itself. With
-- no stray, a step was left out after the last one on course.
divergences AS (
    SELECT
        trace_id, reason,
        CASE
            WHEN strays AND is_node THEN coalesce(
                lag(span_id) OVER (PARTITION BY trace_id, reason ORDER BY start_ns), span_id
            )
            ELSE span_id
        END AS span_id,
        row_number() OVER (
            PARTITION BY trace_id, reason
            ORDER BY NOT strays, CASE WHEN on_course AND NOT strays THEN -partner ELSE 1 END, start_ns
        ) AS place
    FROM courses
),
findings AS (
    SELECT
        trace_id, span_id, 'step_failed' AS cause,
        name || ' failed' || coalesce(': ' || nullif(message, ''), '') AS reason,
        CASE
            WHEN message LIKE '%Recursion limit of%' OR (made_good AND run_failed) THEN 3
            WHEN made_good THEN NULL
            WHEN is_entry OR parent_span_id IS NULL OR parent_failed THEN 0
            WHEN is_agent_work OR run_failed THEN 1 -- not a cache miss that the server got over
        END AS priority,
        CAST(end_ns AS DOUBLE) AS place, CAST(NULL AS VARCHAR) AS judge
    FROM failures
    UNION ALL
    -- A step that was cancelled did not fail. It is named only if the whole run was.
    SELECT
        trace_id, span_id, 'step_failed', 'the run was cancelled in ' || name, 3, -start_ns, NULL
    FROM steps
    WHERE cancelled AND trace_id IN (SELECT trace_id FROM steps WHERE cancelled AND is_entry)
    UNION ALL
    SELECT
        trace_id, span_id, 'loop',
        name || ' was called ' || times || ' times with the same arguments', 2, start_ns, NULL
    FROM repeats
    WHERE times >= 3 AND turn = 2
    UNION ALL
    SELECT
        trace_id, span_id, 'loop',
        name || ' ran ' || times || ' times, until the graph reached its recursion limit',
        2, start_ns, NULL
    FROM laps
    WHERE times >= 3 AND turn = 2
    UNION ALL
    SELECT
        p.trace_id, t.span_id, 'wrong_route',
        'the run left the expected path' || coalesce(' (' || p.reason || ')', ''), 4,
        CASE WHEN p.higher_is_better THEN p.value ELSE 1 END, NULL
    FROM paths AS p
    LEFT JOIN divergences AS t ON t.trace_id = p.trace_id AND t.reason = p.reason AND t.place = 1
    WHERE p.actual IS NOT NULL
    UNION ALL
    SELECT
        trace_id, span_id,
        CASE WHEN is_empty THEN 'empty_retrieval' ELSE 'off_topic_retrieval' END,
        name || CASE WHEN is_empty THEN ' found nothing' ELSE ' found nothing relevant' END
            || coalesce(' for "' || query_text || '"', ''),
        CASE WHEN is_empty THEN 5 ELSE 6 END, end_ns, judge
    FROM misses
    -- A search that bore out part of the answer was on topic, whatever its judge thought.
    WHERE is_unanswered OR (is_invented AND NOT EXISTS (
        SELECT 1 FROM verdicts AS c
        WHERE c.trace_id = misses.trace_id AND c.evidence_span_id = misses.span_id
            AND c.support >= 0.5
    ))
    UNION ALL
    SELECT
        f.trace_id, coalesce(f.written_by, w.span_id), f.cause, f.reason,
        CASE f.cause
            WHEN 'false_refusal' THEN 7 WHEN 'skipped_search' THEN 8 WHEN 'unsupported_answer' THEN 9
            WHEN 'off_topic_answer' THEN 10
        END,
        f.place, f.judge
    FROM answer_faults AS f
    LEFT JOIN writers AS w ON w.trace_id = f.trace_id
),
ranked AS (
    SELECT
        f.trace_id, f.cause, f.span_id, s.name AS span_name, f.reason, f.judge,
        row_number() OVER (
            PARTITION BY f.trace_id ORDER BY f.priority, f.place, f.span_id, f.reason, f.judge
        ) AS standing
    FROM findings AS f
    LEFT JOIN steps AS s ON s.trace_id = f.trace_id AND s.span_id = f.span_id
    WHERE f.priority IS NOT NULL
),
panels AS (SELECT trace_id FROM judged GROUP BY trace_id HAVING min(judge) <> max(judge))
SELECT
    r.trace_id, t.app, t.version, r.cause, r.span_id, r.span_name,
    CASE
        WHEN p.trace_id IS NULL OR r.judge IS NULL THEN r.reason
        ELSE 'by the verdict of ' || r.judge || ', ' || r.reason
    END AS reason,
    r.judge
FROM ranked AS r
JOIN _traces AS t ON t.trace_id = r.trace_id
JOIN _extents AS x ON x.trace_id = r.trace_id
LEFT JOIN panels AS p ON p.trace_id = r.trace_id
WHERE r.standing = 1
