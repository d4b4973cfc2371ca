SELECT DISTINCT coalesce(topic, 'none') AS topic, coalesce(name, '(one-off questions)') AS name
FROM topics
ORDER BY name
