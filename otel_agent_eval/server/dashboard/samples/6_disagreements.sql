-- Where people and judges disagree
SELECT s.feedback, s.value, a.rating, a.note, a.trace_id
FROM annotations AS a JOIN scores AS s USING (trace_id)
WHERE coalesce(a.feedback, s.feedback) = s.feedback AND s.higher_is_better
  AND (a.rating >= 0.5) <> (s.value >= 0.5)
