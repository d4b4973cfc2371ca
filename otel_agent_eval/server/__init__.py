"""`serve`: the OTLP receiver, and the pages beside it."""
