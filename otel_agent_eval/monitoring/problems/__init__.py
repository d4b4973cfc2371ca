"""Findings, grouped into problems: their figures, decisions on them, and replays of them."""
