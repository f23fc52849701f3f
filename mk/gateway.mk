# Third-party MCP servers for the gateway's tests and benchmark. They bring their own MCP SDK, so they stay out of .venv.
MCP_SERVERS := build/mcp-servers

.PHONY: mcp-servers
mcp-servers: $(MCP_SERVERS)/installed  ## Install the filesystem, git and time servers (needs npm)

bench-gateway: mcp-servers

$(MCP_SERVERS)/installed: mk/gateway.mk
	$(PYTHON) -m venv $(MCP_SERVERS)
	$(MCP_SERVERS)/bin/pip install --quiet mcp-server-git==2026.10.19 mcp-server-time==2026.10.19
	npm install --prefix $(MCP_SERVERS) --ignore-scripts --no-audit --no-fund --save-exact \
		@modelcontextprotocol/server-filesystem@2026.8.31
	touch $@
