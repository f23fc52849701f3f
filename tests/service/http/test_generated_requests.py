"""Schemathesis sends valid and invalid requests to every operation in the API's own OpenAPI document."""

import json
import os
import subprocess
import sys

from tests.support.server import Server

EXAMPLES = os.environ.get("SCHEMATHESIS_EXAMPLES", "10")
# Most requests get real names, so that they pass the 404, and none deletes what those name.
CONFIG = """
[dictionaries]
systems = { values = ["grid"] }
tools = { values = ["set_generator", "set_storage"] }
simulators = { values = ["anm6", "cluster"] }
ids = { values = ["refund"] }

[parameters]
"body.system" = { dictionary = "systems", probability = 0.9 }
"body.action.tool" = { dictionary = "tools", probability = 0.8 }
"body.simulator" = { dictionary = "simulators", probability = 0.8 }
"path.id" = { dictionary = "ids", probability = 0.8 }

[[operations]]
include-name = ["DELETE /systems/{name}", "DELETE /catalogs/{name}"]
parameters = { "path.name" = "spare" }
"""


def test_no_request_gets_a_server_error(tmp_path):
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    with Server("--demo") as server:
        server.http.put("/catalogs/known", json=[{"id": "refund", "name": "refund"}]).raise_for_status()
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", "--seed=1"]
        command += ["--checks=not_a_server_error,response_schema_conformance", "--phases=examples,coverage,fuzzing"]
        command += [f"--max-examples={EXAMPLES}", "--generation-database=none", "--suppress-health-check=all"]
        result = subprocess.run([*command, "--request-timeout=60"], cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr

        requests = [line for line in map(json.loads, server.log.splitlines()) if line["message"] == "request"]
        assert [request for request in requests if request["status"] >= 500] == []
        served = {request["endpoint"] for request in requests if request["status"] == 200}
        assert served >= {"/route", "/admit", "/admit/batch", "/tools/{id}/{control}"}
