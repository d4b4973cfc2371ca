-- The detectors and feedbacks that can find each cause. A record counts towards a cause's rate if it
-- has the cause, or has one of these among its `lookers`.
WITH known (cause, finders, needs_llm) AS (VALUES @causes),
found AS (
    SELECT DISTINCT f.cause, f.detector, lookers
    FROM (SELECT lookers, unnest(findings) AS f FROM _examined WHERE findings IS NOT NULL)
),
named AS (
    SELECT
        cause,
        list_distinct(coalesce(any_value(k.finders), []) || coalesce(list(
            CASE WHEN k.needs_llm THEN 'llm ' || f.detector ELSE f.detector END
        ), [])) AS finders
    FROM found AS f
    FULL JOIN known AS k USING (cause)
    GROUP BY cause
),
-- Such findings follow from a feedback that was given another name.
renamed AS (
    SELECT
        cause,
        list_filter(
            flatten(list(f.lookers)), lambda name: name <> '@built_in' AND name NOT LIKE 'llm %'
        ) AS finders
    FROM found AS f
    JOIN named AS n USING (cause)
    WHERE len(list_intersect(f.lookers, n.finders)) = 0
    GROUP BY cause
)
SELECT cause, list_distinct(n.finders || coalesce(r.finders, [])) AS finders
FROM named AS n
LEFT JOIN renamed AS r USING (cause)
