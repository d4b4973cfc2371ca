SELECT app FROM _listed_records WHERE session_id = $session_id
GROUP BY app
ORDER BY max(start_time) DESC, app
