"""Tells the versions of an agent's prompts apart, whatever each run filled into them."""
