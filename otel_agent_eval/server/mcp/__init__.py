"""Read-only tools for a coding assistant. Only `protocol` imports the SDK, which loads slowly."""

PATH = "/mcp"
