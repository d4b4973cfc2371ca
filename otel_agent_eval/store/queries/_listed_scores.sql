SELECT *, _judged_by(judge, judge_version) AS judged_by
FROM (SELECT trace_id, app, version, start_time, unnest(scores, max_depth := 2) FROM _listed_records)
