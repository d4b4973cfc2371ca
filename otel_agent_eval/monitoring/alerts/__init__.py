"""Rules, the intervals that they are checked against, and the webhook that is told."""
