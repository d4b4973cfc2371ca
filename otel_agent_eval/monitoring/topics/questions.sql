-- Some records' questions, with the embeddings of those that were grouped before.
WITH chosen AS (SELECT unnest(string_split($trace_ids, ' ')) AS trace_id),
stored AS (
    SELECT trace_id, max_by(embedding, written_ns) AS embedding
    FROM _topics_written SEMI JOIN chosen USING (trace_id)
    GROUP BY trace_id
)
SELECT trace_id, left(trim(input), $characters) AS question, embedding
FROM records SEMI JOIN chosen USING (trace_id) LEFT JOIN stored USING (trace_id)
WHERE input IS NOT NULL
ORDER BY trace_id
