-- One step, or a whole conversation, says nothing of what one run of the agent spends.
SELECT trace_id, kind, n_turns FROM _listed_runs WHERE kind IN ('step', 'simulation')
