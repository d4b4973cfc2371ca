-- When each version and prompt version of an app first ran. The first of a kind replaced nothing.
SELECT
    if(version IS NULL, 'prompt_version', 'version') AS field,
    coalesce(version, prompt_version) AS name,
    first_time
FROM (
    SELECT version, prompt_version, min(start_time) AS first_time
    FROM _listed_records
    WHERE app = $app
    GROUP BY GROUPING SETS (version, prompt_version)
)
WHERE name IS NOT NULL
QUALIFY row_number() OVER (PARTITION BY field ORDER BY first_time, name) > 1
ORDER BY first_time, field DESC
