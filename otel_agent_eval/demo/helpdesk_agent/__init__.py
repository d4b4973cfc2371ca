"""A help desk as people deploy one: behind a web app, with threads, tools and a sub-agent."""
