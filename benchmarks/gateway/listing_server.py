"""Stands in for one of a data set's servers: it lists the tools in the JSON file given, and runs none."""

import json
import sys
from pathlib import Path

results = {
    "initialize": {
        "protocolVersion": "2025-11-25",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "listing", "version": "1"},
    },
    "tools/list": {"tools": json.loads(Path(sys.argv[1]).read_bytes())},
}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = results.get(request["method"])
        reply = {"result": result} if result else {"error": {"code": -32601, "message": "Method not found"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
