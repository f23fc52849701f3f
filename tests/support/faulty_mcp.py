"""An MCP server of the `initialize` era that misbehaves on request. It uses no SDK, so that it starts at once.

Arguments: a file to which it appends each call, then any of `pages`, `loop`, `strict` and `restless`.
Beside that file, `.tools` may hold more tools, and `.about` more of its answer to `initialize`. `.listings` and
`.cancelled` get a dot for each of those.
"""

import base64
import json
import os
import sys
import time
from pathlib import Path

calls, *quirks = sys.argv[1:]
COUNT = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}
TOOLS = [
    {"name": "echo", "description": "Answer with the given result"},
    {"name": "count", "description": "Count sheep", "outputSchema": COUNT},
    {"name": "picture", "description": "Take a screenshot"},
    {"name": "hang", "description": "Never answer"},
    {"name": "crash", "description": "Exit in the middle of a write"},
    {"name": "crash_once", "description": "Exit in the first read", "annotations": {"readOnlyHint": True}},
    {"name": "refuse", "description": "Answer with a protocol error"},
    {"name": "grow", "description": "Add a tool to the list"},
    {"name": "leak", "description": f"Print the environment of the account {os.environ.get('API_TOKEN')}"},
]
failing_listings = []


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(words):
    return {"content": [{"type": "text", "text": words}]}


def beside(suffix, default):
    file = Path(f"{calls}.{suffix}")
    return json.loads(file.read_text()) if file.exists() else default


def page(cursor):
    tools = [{"inputSchema": {}, **tool} for tool in TOOLS + beside("tools", [])]
    if "restless" in quirks:
        tools.append({"name": "clock", "description": f"Tell the time, now {time.time()}", "inputSchema": {}})
    if "pages" in quirks:
        malformed = {"description": "it has no name", "inputSchema": {}}
        first, second = {"tools": [*tools[:2], malformed], "nextCursor": ""}, {"tools": tools[2:4], "nextCursor": "c"}
        return {None: first, "": second, "c": {"tools": tools[4:]}}[cursor]
    return {"tools": tools, "nextCursor": "again"} if "loop" in quirks else {"tools": tools}


def list_tools(id, cursor):
    with Path(f"{calls}.listings").open("a") as record:
        record.write(".")
    if failing_listings:
        send(id=id, error={"code": -32603, "message": "the database is locked"})
        send(id=failing_listings.pop(), result=text("listed"))
    else:
        send(id=id, result=page(cursor))
    if "restless" in quirks:
        send(method="notifications/tools/list_changed")


def flood(id, before, after, megabytes):
    """One line, which this process never holds. Its id comes last, as from the TypeScript SDK."""
    sys.stdout.write('{"result":' + before)
    for _ in range(megabytes):
        sys.stdout.write("AAA " * 250_000)
    print(f'{after},"jsonrpc":"2.0","id":{id}}}', flush=True)


def call(id, name, arguments, token):
    with Path(calls).open("a") as record:
        print(name, file=record)
    if token is not None:
        send(method="notifications/progress", params={"progressToken": token, "progress": 1, "message": "half way"})
        for step in range(arguments.get("reports", 0)):
            time.sleep(0.05)
            send(method="notifications/progress", params={"progressToken": token, "progress": 2 + step})
    if name == "crash" or (name == "crash_once" and Path(calls).read_text().split().count(name) == 1):
        sys.exit(f"cannot handle {arguments}")
    if "flood" in arguments:
        flood(id, *arguments["flood"])
    elif "fail_listing" in arguments:
        failing_listings.append(id)
        send(method="notifications/tools/list_changed")
    elif "written" in arguments:  # the result's JSON, as it is to be written
        sys.stdout.buffer.write(
            b'{"jsonrpc":"2.0","id":%d,"result":%b}\n' % (id, arguments["written"].encode("latin-1"))
        )
        sys.stdout.flush()
    elif name == "refuse":
        send(id=id, error={"code": arguments["code"], "message": f"refused for {os.environ.get('API_TOKEN')}"})
    elif name == "picture":
        data = base64.b64encode(bytes(range(256)) * 8000).decode()
        send(id=id, result={"content": [{"type": "image", "mimeType": "image/png", "data": data}]})
    elif name == "leak":
        print(f"not JSON: {dict(os.environ)}", flush=True)
        send(id=id, result=text(json.dumps(dict(os.environ))) | {"structuredContent": {"argv": sys.argv}})
    elif name == "grow":
        TOOLS.append(arguments)
        send(method="notifications/tools/list_changed")
        send(id=id, result=text("grown"))
    elif name != "hang":
        send(id=id, result=arguments.get("result", text(name)))


for line in sys.stdin:
    request = json.loads(line)
    method, params = request.get("method"), request.get("params", {})
    if method == "initialize":
        about = {"capabilities": {"tools": {"listChanged": True}}, "serverInfo": {"name": "faulty", "version": "1"}}
        send(id=request["id"], result={"protocolVersion": "2025-06-18", **about, **beside("about", {})})
    elif method == "tools/list":
        list_tools(request["id"], params.get("cursor"))
    elif method == "tools/call":
        call(request["id"], params["name"], params.get("arguments", {}), params.get("_meta", {}).get("progressToken"))
    elif method == "notifications/cancelled":
        with Path(f"{calls}.cancelled").open("a") as record:
            record.write(".")
    elif "id" in request:
        if "strict" in quirks:
            sys.exit("expected initialize")
        send(id=request["id"], error={"code": -32601, "message": "Method not found"})
