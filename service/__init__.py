"""The product: HTTP API, command line, catalogs and the MCP gateway. Its Python modules are not a public API."""
