# LangGraph Server holds protobuf below 7, so it gets an environment of its own. The other two share it.
python3 -m venv .tools/integrations
.tools/integrations/bin/pip install --quiet --no-compile \
    arro3-core arro3-io cachetools duckdb filelock genai-prices opentelemetry-exporter-otlp-proto-http orjson pytz \
    'langgraph-cli[inmem]==0.4.40' langgraph-api==0.10.3 deepagents==0.7.32 langchain-mcp-adapters==0.3.2
.tools/integrations/bin/pip install --quiet --no-deps --editable .
