-- Each record with what the detectors found. Its revision changes with any span or score, so an
-- examination is current if it has the same one. Times would not do: imported rows bring their own.
WITH scored AS (
    SELECT
        trace_id, min(scored_at) AS first_scored_at, max(scored_at) AS last_scored_at,
        -- Not hash(), which may differ in the DuckDB of a plain connection.
        sum(CAST(
            '0x' || left(md5(concat_ws(' ', feedback, judge, round(value, 6), epoch_us(scored_at))), 10)
            AS BIGINT
        )) AS digest,
        -- A feedback is listed once more if its judge is not the local one.
        flatten(list(
            CASE WHEN judge = 'local' THEN [feedback] ELSE [feedback, 'llm ' || feedback] END
        ) FILTER (status <> 'error')) AS feedbacks
    FROM scores
    GROUP BY trace_id
),
revisions AS (
    SELECT
        a.trace_id, a.app, a.version, a.start_time, a.n_spans, a.first_written_ns, a.rewritten_ns,
        a.is_incomplete, s.first_scored_at, s.last_scored_at, s.feedbacks,
        CAST(a.rewritten_ns + a.n_spans + coalesce(s.digest, 0) AS BIGINT) AS revision
    FROM _arrivals AS a
    LEFT JOIN scored AS s ON s.trace_id = a.trace_id
),
checked AS (
    SELECT
        e.trace_id, e.detector, e.detector_version, e.failed, e.may_hang, e.findings,
        e.detector = '@built_in' AS is_built_in,
        e.revision = r.revision AS is_current
    FROM _examinations AS e
    JOIN revisions AS r ON r.trace_id = e.trace_id
    -- A user's findings stand until that detector runs again, since no query can run it.
    WHERE e.detector <> '@built_in' OR (e.revision = r.revision AND e.detector_version = '@version')
),
done AS (
    SELECT
        trace_id, bool_or(is_built_in) AS is_examined, bool_or(may_hang) AS may_hang,
        list(detector) FILTER (NOT failed) AS detectors,
        list_sort(list({
            'detector': detector, 'detector_version': detector_version,
            'status': CASE WHEN failed THEN 'failed' WHEN is_current THEN 'done' ELSE 'outdated' END
        })) AS examinations
    FROM checked
    GROUP BY trace_id
),
each_finding AS (
    SELECT trace_id, is_built_in, detector, unnest(from_json(findings, '[{
        "rank": "BIGINT", "number": "BIGINT",
        "finding": {
            "cause": "VARCHAR", "span_id": "VARCHAR", "span_name": "VARCHAR", "reason": "VARCHAR",
            "judge": "VARCHAR", "severity": "VARCHAR", "quote": "VARCHAR", "node": "VARCHAR",
            "detector": "VARCHAR"
        },
        "grouped": {
            "id": "VARCHAR", "step": "VARCHAR", "title": "VARCHAR", "detail": "VARCHAR",
            "claim": "VARCHAR"
        }
    }]')) AS ranked
    FROM checked
    WHERE findings <> '[]'
),
standing AS (
    SELECT e.* FROM each_finding AS e
    ANTI JOIN (FROM _dismissals WHERE is_wrong) AS d
        ON d.trace_id = e.trace_id AND d.cause = e.ranked.finding.cause
        AND d.span_id IS NOT DISTINCT FROM e.ranked.finding.span_id
        AND d.quote IS NOT DISTINCT FROM e.ranked.finding.quote
),
found AS (
    SELECT
        trace_id,
        list(ranked.finding ORDER BY ranked.rank, NOT is_built_in, detector, ranked.number) AS findings,
        list(ranked.grouped ORDER BY ranked.rank, NOT is_built_in, detector, ranked.number) AS groupings
    FROM standing
    GROUP BY trace_id
)
SELECT
    r.* EXCLUDE (is_incomplete, feedbacks),
    done.is_examined IS NOT true AS is_pending, done.may_hang IS true AS may_hang,
    -- What has looked at the whole run. See `_finders`.
    CASE WHEN done.is_examined AND NOT r.is_incomplete THEN list_sort(list_distinct(
        coalesce(done.detectors, []) || coalesce(r.feedbacks, [])
    )) ELSE [] END AS lookers,
    done.examinations, found.findings, found.groupings
FROM revisions AS r
LEFT JOIN done ON done.trace_id = r.trace_id
LEFT JOIN found ON found.trace_id = r.trace_id
