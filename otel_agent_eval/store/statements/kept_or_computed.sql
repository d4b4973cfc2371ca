-- A view as a plain connection has it: from the summaries where they are current, else computed.
WITH manifests AS MATERIALIZED (
    -- The parts of one that is older than this query are all among the files that it lists.
    SELECT name, is_part FROM (@manifests)
    WHERE written_ns < epoch_ns(now())
    QUALIFY filename = max(filename) OVER ()
),
manifest AS MATERIALIZED (
    SELECT name FROM manifests
    WHERE NOT EXISTS (
        FROM manifests
        WHERE is_part AND name NOT IN (SELECT parse_filename(file) FROM glob(@parts_pattern))
    )
),
new_files AS MATERIALIZED (
    SELECT file FROM glob(@patterns)
    WHERE parse_filename(file) NOT IN (FROM manifest) AND parse_filename(file) <> '@empty'
),
new_evaluations AS MATERIALIZED (
    SELECT trace_id, external_id FROM (@evaluations) WHERE filename IN (FROM new_files)
),
changed AS (
    SELECT trace_id FROM (@spans) WHERE filename IN (FROM new_files)
    UNION
    SELECT trace_id FROM (@scores) WHERE filename IN (FROM new_files)
    UNION
    SELECT trace_id FROM (@examinations) WHERE filename IN (FROM new_files)
    UNION
    SELECT trace_id FROM (@dismissals) WHERE filename IN (FROM new_files)
    UNION
    SELECT trace_id FROM new_evaluations
    UNION
    SELECT trace_id FROM (@spans) WHERE external_id IN (SELECT external_id FROM new_evaluations)
),
-- By way of one row, DuckDB takes these to be few. It then skips each scan if there are none.
stale AS MATERIALIZED (
    SELECT unnest(ids) AS trace_id FROM (SELECT list(trace_id) AS ids FROM changed)
)
FROM (
    WITH _summaries AS (
        FROM (@parts)
        WHERE parse_filename(filename) IN (FROM manifest)
            AND trace_id NOT IN (FROM stale WHERE trace_id IS NOT NULL)
    )
    @kept
)
UNION ALL
FROM (@computed)
-- Other tools' evaluations are read whole, and may give rows of any trace.
SEMI JOIN stale USING (trace_id)
