"""Turns traces and scores into the shapes that templates draw."""
