-- The rating and the note each come from the last row that sets them, in whatever order rows came.
-- The app tells sessions apart, not records: one may be rated before its spans come, and after.
WITH given AS (
    SELECT
        trace_id, session_id, app, feedback, rating, note, author, rater, written_ns,
        coalesce(source, 'reviewer') AS source,
        CASE WHEN trace_id IS NULL THEN app END AS session_app,
        CASE WHEN coalesce(field, 'rating') = 'rating' THEN written_ns END AS rated_ns,
        CASE WHEN coalesce(field, 'note') = 'note' THEN written_ns END AS noted_ns
    FROM _annotations_written
),
latest AS (
    SELECT
        trace_id, session_id, feedback, author, rater, source,
        max(app) AS app, max(written_ns) AS written_ns, max(rated_ns) AS rated_ns,
        -- In a struct, or a withdrawal's null would be passed over.
        max_by({'rating': rating}, rated_ns) AS rated,
        max_by({'note': note}, noted_ns) AS noted
    FROM given
    GROUP BY trace_id, session_id, session_app, feedback, author, rater, source
)
SELECT
    trace_id, session_id, app, feedback, rated.rating AS rating, noted.note AS note, author,
    written_ns, source, rater, rated_ns
FROM latest
