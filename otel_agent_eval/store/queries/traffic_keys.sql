-- The keys of metadata whose values recur, unlike a request's id. Metadata is slow to read, so
-- these come from a sample of the records.
WITH sample AS (
    SELECT unnest(min_by(metadata, hash(trace_id), 1000)) AS metadata FROM @live
    WHERE metadata <> '{}' AND @condition
    GROUP BY app, environment
)
SELECT key
FROM (SELECT unnest(json_keys(metadata)) AS key, unnest(metadata ->> '$.*') AS value FROM sample)
WHERE key <> 'prompt_version'  -- it names the prompt version
GROUP BY key
HAVING count(DISTINCT value) * 2 <= count(*)
ORDER BY count(DISTINCT value) = 1, count(*) DESC, key
LIMIT 60
