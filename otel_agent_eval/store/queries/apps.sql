SELECT app, count(*) AS n FROM _listed_records GROUP BY app ORDER BY max(start_time) DESC, app
