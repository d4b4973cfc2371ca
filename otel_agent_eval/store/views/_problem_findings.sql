-- Each fault in live traffic, with its problem. diagnosis/grouping.py gives it its group.
WITH faults AS (
    SELECT trace_id, app, version, start_time, n_spans, position, unnest(f), unnest(g)
    FROM (
        SELECT
            trace_id, app, version, start_time, n_spans, unnest(findings) AS f,
            unnest(groupings) AS g, generate_subscripts(findings, 1) AS position
        FROM _examined
        ANTI JOIN _experiment_runs_written USING (trace_id)
        WHERE findings IS NOT NULL
    )
    WHERE f.severity = 'fault' AND g.id IS NOT NULL
),
claims AS (
    SELECT
        id, claim, left(md5(id || claim), 8) AS own_id,
        count(DISTINCT trace_id) AS n_records, min(start_time) AS first_seen
    FROM faults
    WHERE claim IS NOT NULL
    GROUP BY id, claim
),
-- A claim that recurs is a problem of its own. The first keeps its group's id, so that no id
-- changes as records come. A decision fixes which is which, so that none changes in a prune.
named AS (
    SELECT
        c.id, c.claim, c.own_id, own.problem_id IS NOT NULL AS is_decided, c.n_records,
        coalesce(whole.claim, first(c.claim) OVER (
            PARTITION BY c.id ORDER BY own.problem_id IS NOT NULL, c.first_seen, c.claim
        )) AS first_claim
    FROM claims AS c
    LEFT JOIN _problem_decisions AS own ON own.problem_id = c.own_id
    LEFT JOIN _problem_decisions AS whole ON whole.problem_id = c.id
)
SELECT
    f.* EXCLUDE (id),
    CASE
        WHEN n.is_decided OR (n.n_records >= 5 AND n.claim <> n.first_claim) THEN n.own_id ELSE f.id
    END AS problem_id,
    CASE WHEN problem_id = f.id THEN n.first_claim ELSE f.claim END AS named_claim
FROM faults AS f
LEFT JOIN named AS n ON n.id = f.id AND n.claim = f.claim
