-- The commonest paths
SELECT array_to_string(trajectory, ' > ') AS path, count(*) AS records
FROM records
GROUP BY path
ORDER BY records DESC
