-- A record's finding with the position 1 is the one to fix first.
SELECT
    trace_id, app, version, position,
    f.cause, f.severity, f.span_id, f.span_name, f.node, f.reason, f.quote, f.judge, f.detector
FROM (
    SELECT
        trace_id, app, version, unnest(findings) AS f, generate_subscripts(findings, 1) AS position
    FROM _examined
    WHERE findings IS NOT NULL
)
