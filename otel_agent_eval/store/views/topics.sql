-- A record whose question is like no other has a row, with no topic.
SELECT t.trace_id, t.topic, coalesce(n.name, if(t.topic IS NULL, NULL, '(unnamed)')) AS name
FROM _topics AS t
LEFT JOIN (
    SELECT topic, string_agg(phrase, ', ' ORDER BY rank) AS name FROM _topic_phrases GROUP BY topic
) AS n ON n.topic = t.topic
