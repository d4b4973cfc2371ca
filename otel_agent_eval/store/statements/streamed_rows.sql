-- A table without its duplicates, for which only the keys are ever held in memory.
WITH repeated AS (SELECT hash(@key) FROM @source GROUP BY ALL HAVING count(*) > 1),
superseded AS (
    SELECT file_index AS file, file_row_number AS place FROM @source
    WHERE hash(@key) IN (FROM repeated)
    QUALIFY row_number() OVER (PARTITION BY @key ORDER BY written_ns DESC) > 1
)
SELECT * EXCLUDE (file, place)
FROM (SELECT *, file_index AS file, file_row_number AS place FROM @source)
ANTI JOIN superseded USING (file, place)
