-- Causes by version
SELECT app, version, cause, span_name, count(*) AS records
FROM diagnoses
GROUP BY ALL
ORDER BY records DESC
