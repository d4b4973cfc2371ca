"""Sphinx's settings for the site that `make docs` builds. Its source is the repository's root."""

project = "otel_agent_eval"
extensions = ["myst_parser"]
root_doc = "docs/index"
include_patterns = ["*.md", "docs/**.md", "feedback/*.md", "instrumentation/*.md", "training/*.md"]
myst_heading_anchors = 4  # so that links to headings work as they do on GitHub, and are checked
suppress_warnings = ["misc.highlighting_failure"]  # Pygments has no lexer for CSV
html_theme = "furo"
html_title = project
html_show_copyright = False
