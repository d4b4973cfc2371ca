-- The detectors and feedbacks that have looked at each record. A feedback is listed once more,
-- with "llm ", if its judge is not the local one.
WITH scored AS (
    SELECT
        trace_id,
        list(feedback) || coalesce(
            list('llm ' || feedback) FILTER (coalesce(judge, '') <> 'local'), []
        ) AS feedbacks
    FROM _score_values
    WHERE status <> 'error'
    GROUP BY trace_id
)
SELECT
    trace_id, is_pending,
    list_sort(list_distinct(
        list_transform(list_filter(examinations, lambda e: e.status <> 'failed'), lambda e: e.detector)
        || coalesce(feedbacks, [])
    )) AS lookers
FROM _examined
LEFT JOIN scored USING (trace_id)
