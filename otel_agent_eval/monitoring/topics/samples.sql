-- Different questions of each of an app's topics, by chance, and the newest that have no topic.
WITH chosen AS (
    SELECT min(trace_id) AS trace_id, topic, max(written_ns) AS written_ns
    FROM (SELECT trace_id, topic, written_ns, hash(embedding) AS question FROM _topics)
    WHERE trace_id IN (SELECT trace_id FROM records WHERE coalesce(app, '') = $app)
    GROUP BY topic, question
    QUALIFY row_number() OVER (
        PARTITION BY topic ORDER BY CASE WHEN topic IS NULL THEN max(written_ns) END DESC, question
    ) <= CASE WHEN topic IS NULL THEN $one_offs ELSE $size END
)
SELECT trace_id, any_value(t.embedding), c.topic
FROM _topics_written AS t JOIN chosen AS c USING (trace_id)
GROUP BY trace_id, c.topic, c.written_ns
ORDER BY c.written_ns, trace_id
