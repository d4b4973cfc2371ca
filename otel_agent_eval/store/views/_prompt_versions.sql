-- As it is grouped by trace, DuckDB drops a join with it from a query that does not use it.
SELECT trace_id, max_by(prompt_version, written_ns) AS prompt_version
FROM _prompt_uses_written
GROUP BY trace_id
