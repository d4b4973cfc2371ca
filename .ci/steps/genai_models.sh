# OpenTelemetry's models of its GenAI schemas. Not in `dev`: it needs a newer SDK than .ci/lowest tests.
.venv/bin/python -m pip install --quiet --no-deps opentelemetry-util-genai==1.3b0
