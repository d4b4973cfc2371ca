"""Watches a store in production: alerts on its figures, and the topics of its questions."""
