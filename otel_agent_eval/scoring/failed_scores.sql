-- The live records' scores that are errors now, each with when its judge last gave a value.
WITH failed AS (
    SELECT trace_id, feedback, judge, judge_version, max(written_ns) AS failed_ns,
        arg_max(coalesce(TRY_CAST(details ->> 'retries' AS INTEGER), 0), written_ns) AS retries,
        arg_max(coalesce(TRY_CAST(details ->> 'probes' AS INTEGER), 0), written_ns) AS probes
    FROM _scores_written
    WHERE status = 'error' AND list_contains($feedbacks, feedback)
        -- A judge that replied was not down, and has been paid for several tries already.
        AND coalesce(details ->> 'raw_reply', '') = ''
    GROUP BY ALL
),
answered AS (
    SELECT feedback, judge, judge_version, max(written_ns) AS answered_ns
    FROM _scores_written
    WHERE status = 'ok' AND feedback IN (SELECT feedback FROM failed)
    GROUP BY ALL
)
SELECT
    f.trace_id, f.feedback, f.judge, f.judge_version, failed_ns, retries, probes,
    coalesce(answered_ns >= failed_ns, false) AS is_judge_back
FROM failed AS f
LEFT JOIN answered AS a
    ON a.feedback = f.feedback AND a.judge IS NOT DISTINCT FROM f.judge
    AND a.judge_version IS NOT DISTINCT FROM f.judge_version
ANTI JOIN _scores_written AS later
    ON later.trace_id = f.trace_id AND later.feedback = f.feedback AND later.written_ns > failed_ns
    -- A feedback that names no judge beforehand is scored by any.
    AND (later.judge = f.judge OR NOT list_contains(CAST($judged AS VARCHAR[]), f.feedback))
ANTI JOIN _experiment_runs_written AS run ON run.trace_id = f.trace_id
WHERE CAST($app AS VARCHAR) IS NULL
    OR f.trace_id IN (SELECT trace_id FROM _spans_written WHERE app = $app)
