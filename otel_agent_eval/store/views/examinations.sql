-- Which detectors have looked at each record. Until ours have, it is pending, and not healthy.
SELECT trace_id, app, version, unnest(
    CASE WHEN is_pending THEN list_prepend(
        {'detector': '@built_in', 'detector_version': '@version', 'status': 'pending'},
        coalesce(examinations, [])
    ) ELSE examinations END,
    max_depth := 2
)
FROM _examined
