"""Answers an agent's tool calls and retrievals from a record, in the place of running them."""
