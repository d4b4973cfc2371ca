-- Stands one run, given as JSON, in for the store that the `diagnoses` view reads.
WITH _spans_written AS (
    SELECT 'run' AS trace_id, unnest(span)
    FROM unnest(from_json($spans, '[{
        "span_id": "VARCHAR", "parent_span_id": "VARCHAR", "name": "VARCHAR",
        "span_type": "VARCHAR", "node": "VARCHAR", "is_node": "BOOLEAN", "is_entry": "BOOLEAN",
        "paused": "BOOLEAN", "start_ns": "BIGINT", "end_ns": "BIGINT", "status_code": "BIGINT",
        "status_message": "VARCHAR", "query_text": "VARCHAR", "retrieved_context": ["VARCHAR"],
        "tool_name": "VARCHAR", "tool_args": "VARCHAR", "step": "BIGINT", "output": "VARCHAR",
        "scope": "VARCHAR"
    }]')) AS given(span)
),
scores AS (
    SELECT 'run' AS trace_id, unnest(score)
    FROM unnest(from_json($scores, '[{
        "feedback": "VARCHAR", "value": "DOUBLE", "status": "VARCHAR", "reason": "VARCHAR",
        "higher_is_better": "BOOLEAN", "details": "VARCHAR", "judge": "VARCHAR",
        "scored_at": "BIGINT"
    }]')) AS given(score)
),
_traces AS (SELECT 'run' AS trace_id, NULL AS app, NULL AS version),
_extents AS (SELECT 'run' AS trace_id),
_entries AS (SELECT 'run' AS trace_id, CAST($output AS VARCHAR) AS record_output)
SELECT cause, span_id, span_name, reason, judge FROM (
@rules
)
