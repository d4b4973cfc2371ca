-- Each trace's start and labels, from the few spans that can give them. Duplicates do no harm here.
WITH heads AS (
    SELECT
        trace_id, app, version, session_id, start_time, start_ns, end_ns, span_id,
        user_id, environment, tags, metadata,
        CASE WHEN NOT is_entry THEN 2 WHEN span_type = 'agent' THEN 0 ELSE 1 END AS standing,
        min(CASE WHEN NOT is_entry THEN 2 WHEN span_type = 'agent' THEN 0 ELSE 1 END)
            OVER (PARTITION BY trace_id) AS best_standing
    FROM _spans_written
    WHERE is_head
),
ranked AS (
    SELECT
        *,
        row_number() OVER (
            PARTITION BY trace_id
            ORDER BY standing > best_standing, start_ns, end_ns DESC, span_id
        ) AS place
    FROM heads
)
SELECT
    trace_id,
    min_by(app, CASE WHEN app IS NOT NULL THEN place END) AS app,
    min_by(version, CASE WHEN version IS NOT NULL THEN place END) AS version,
    min_by(session_id, CASE WHEN session_id IS NOT NULL THEN place END) AS session_id,
    min_by(user_id, CASE WHEN user_id IS NOT NULL THEN place END) AS user_id,
    min_by(environment, CASE WHEN environment IS NOT NULL THEN place END) AS environment,
    min_by(tags, CASE WHEN tags IS NOT NULL THEN place END) AS tags,
    min_by(metadata, CASE WHEN metadata IS NOT NULL THEN place END) AS metadata,
    min(start_time) AS start_time
FROM ranked
GROUP BY trace_id
