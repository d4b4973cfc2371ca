-- A record's prompt version depends on other records too, so it is no part of its summary.
SELECT r.*, p.prompt_version
FROM _records AS r
LEFT JOIN _prompt_versions AS p ON p.trace_id = r.trace_id
