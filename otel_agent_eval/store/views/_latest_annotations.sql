-- The app tells sessions apart, not records: one may be rated before its spans come, and after.
SELECT
    trace_id, session_id, app, feedback, rating, note, author, written_ns,
    coalesce(source, 'reviewer') AS source
FROM _annotations_written
QUALIFY row_number() OVER (
    PARTITION BY
        trace_id, session_id, CASE WHEN trace_id IS NULL THEN app END, feedback, author,
        coalesce(source, 'reviewer')
    ORDER BY written_ns DESC
) = 1
