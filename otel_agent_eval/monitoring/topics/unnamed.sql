-- The topics that are new, have doubled or lost a phrase to a prune, with their newest questions.
WITH names AS (
    SELECT topic, count(*) AS n_phrases, min(n_records) AS n_then FROM _topic_phrases GROUP BY topic
),
due AS (
    SELECT topic, n_records
    FROM (SELECT topic, count(*) AS n_records FROM _topics WHERE topic IS NOT NULL GROUP BY topic)
    LEFT JOIN names USING (topic)
    WHERE $everything OR coalesce(n_phrases, 0) < $phrases OR n_records >= 2 * n_then
),
asked AS (
    SELECT
        topic, left(trim(input), $characters) AS question,
        min(coalesce(app, '')) AS app,
        max(start_time) AS last_time, max_by(trace_id, (start_time, trace_id)) AS trace_id
    FROM records JOIN _topics USING (trace_id) SEMI JOIN due USING (topic)
    WHERE input IS NOT NULL
    GROUP BY ALL
),
chosen AS (
    FROM asked
    QUALIFY row_number() OVER (PARTITION BY topic ORDER BY last_time DESC, trace_id) <= $size
),
stored AS (
    SELECT trace_id, any_value(embedding) AS embedding
    FROM _topics_written SEMI JOIN chosen USING (trace_id)
    GROUP BY trace_id
)
SELECT
    topic, n_records, min(app) AS app,
    list(
        {'trace_id': trace_id, 'question': question, 'embedding': embedding}
        ORDER BY last_time DESC, trace_id
    ) AS sample
FROM chosen JOIN stored USING (trace_id) JOIN due USING (topic)
GROUP BY topic, n_records
