"""The store as tools for a model. Only `serving` needs the MCP SDK."""
