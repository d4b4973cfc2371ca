-- These records, and those with prompts that are nearest to them in time.
WITH chosen AS (SELECT unnest(string_split(@ids, ' ')) AS trace_id),
near AS (
    SELECT trace_id FROM _prompt_uses
    WHERE app IS NOT DISTINCT FROM @app AND len(prompt_ids) > 0 AND trace_id NOT IN (FROM chosen)
    ORDER BY abs(epoch_us(start_time) - @start_us), trace_id
    LIMIT @most
)
SELECT
    a.trace_id, epoch_us(a.start_time) AS start_time, a.rewritten_ns + a.n_spans AS revision,
    a.first_written_ns, a.rewritten_ns,
    u.revision AS stored_revision, u.prompt_version, u.prompt_ids, u.is_named
FROM _arrivals AS a
LEFT JOIN _prompt_uses AS u USING (trace_id)
WHERE a.trace_id IN (FROM chosen UNION FROM near)
ORDER BY a.start_time, a.trace_id
