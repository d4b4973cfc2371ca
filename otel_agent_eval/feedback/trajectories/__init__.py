"""Lines up the steps that an agent took with the steps that were expected of it."""
