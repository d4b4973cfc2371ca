-- The detectors and feedbacks that have ever found a cause.
SELECT DISTINCT unnest([f.detector FOR f IN findings IF f.cause = $cause]) AS finder
FROM _listed_records
WHERE len(findings) > 0
