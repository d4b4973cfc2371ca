-- Each finished record, oldest first, with the scores that it already has.
WITH done AS (
    SELECT s.trace_id, array_agg(wanted.feedback) AS feedbacks
    FROM _scores AS s
    JOIN _arrivals AS e ON e.trace_id = s.trace_id
    JOIN (
        SELECT
            unnest(CAST($feedbacks AS VARCHAR[])) AS feedback,
            unnest(CAST($judges AS VARCHAR[])) AS judge,
            unnest(CAST($judge_versions AS VARCHAR[])) AS judge_version
    ) AS wanted
        ON wanted.feedback = s.feedback
        AND (wanted.judge IS NULL OR wanted.judge = s.judge)
        AND (wanted.judge_version IS NULL OR wanted.judge_version = s.judge_version)
    -- A score is out of date if the run went on after it, or more spans came. One that is older
    -- than all the spans was made elsewhere, and imported with them.
    WHERE s.written_ns >= e.last_ended_ns
        AND NOT (e.first_written_ns < s.written_ns AND s.written_ns < e.last_written_ns)
        AND NOT (s.status = 'error' AND $retry_errors)
    GROUP BY s.trace_id
)
SELECT t.trace_id, coalesce(done.feedbacks, CAST([] AS VARCHAR[]))
FROM _arrivals AS t
LEFT JOIN done ON done.trace_id = t.trace_id
WHERE CASE
        WHEN len(t.open_steps) > 0 THEN t.rewritten_ns < $hung_ns
        ELSE NOT t.is_incomplete OR t.last_written_ns < $quiet_ns
    END
    AND (CAST($app AS VARCHAR) IS NULL OR t.app = $app)
    AND (CAST($version AS VARCHAR) IS NULL OR t.version = $version)
    AND ($everything OR coalesce(len(array_distinct(done.feedbacks)), 0) < len($feedbacks))
ORDER BY t.start_time, t.trace_id
