"""Answers an agent's tool calls and retrievals from a record, instead of running them."""
