SELECT trace_id, rating, note, author, source, feedback, annotated_at FROM annotations
WHERE trace_id IN (SELECT unnest(string_split($trace_ids, ' ')))
ORDER BY annotated_at
