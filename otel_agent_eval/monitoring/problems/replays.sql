-- What became of each of a problem's records in each replay. A replay's case has its record's id.
WITH runs AS (
    SELECT r.experiment_id, r.case_id, r.trace_id, r.status, r.error
    FROM _experiment_runs AS r
    WHERE r.case_id IN (SELECT trace_id FROM _problem_findings WHERE problem_id = $id)
),
faults AS (
    SELECT trace_id, lookers, [f.cause FOR f IN findings IF f.severity = 'fault'] AS causes
    FROM _examined
    WHERE trace_id IN (SELECT unnest([trace_id, case_id]) FROM runs)
),
-- A record is cured only if each of its repetitions is.
outcomes AS (
    SELECT
        experiment_id,
        CASE
            WHEN bool_or(
                list_contains(replayed.causes, $cause)
                -- A run that a replay refused to make is a failed step too.
                AND NOT contains(coalesce(error, ''), 'ReplayError')
            ) THEN 'uncured'
            WHEN bool_or(status <> 'ok' OR list_has_any(
                replayed.lookers, (SELECT finders FROM _finders WHERE cause = $cause)
            ) IS NOT true) THEN 'unknown'
            WHEN bool_or(NOT list_has_all(original.causes, replayed.causes)) THEN 'other_fault'
            ELSE 'cured'
        END AS outcome
    FROM runs
    LEFT JOIN faults AS replayed ON replayed.trace_id = runs.trace_id
    LEFT JOIN faults AS original ON original.trace_id = runs.case_id
    GROUP BY experiment_id, case_id
)
SELECT
    experiment_id, e.version, e.start_time AS started_at,
    count(*) FILTER (outcome = 'cured') AS cured,
    count(*) FILTER (outcome = 'uncured') AS uncured,
    count(*) FILTER (outcome = 'other_fault') AS other_fault,
    count(*) FILTER (outcome = 'unknown') AS unknown
FROM outcomes
JOIN _experiments AS e USING (experiment_id)
WHERE e.kind = 'replay'
GROUP BY ALL
ORDER BY started_at DESC
