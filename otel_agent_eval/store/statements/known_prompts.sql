-- The versions of all other records. The one in use last before @start_us comes last.
WITH versions AS (
    SELECT
        prompt_version, list_distinct(flatten(list(DISTINCT prompt_ids))) AS prompt_ids,
        max(start_time) FILTER (epoch_us(start_time) <= @start_us) AS last_used
    FROM _prompt_uses
    WHERE app IS NOT DISTINCT FROM @app AND prompt_version IS NOT NULL AND NOT is_named
        AND trace_id NOT IN (SELECT unnest(string_split(@ids, ' ')))
    GROUP BY prompt_version
    ORDER BY last_used DESC NULLS LAST, prompt_version
    LIMIT @most
)
SELECT prompt_version, step, kind, tool, text, is_learnt
FROM (SELECT prompt_version, last_used, unnest(prompt_ids) AS prompt_id FROM versions)
JOIN _prompt_texts USING (prompt_id)
ORDER BY last_used NULLS FIRST, prompt_version, prompt_id
