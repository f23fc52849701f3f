"""Uses a running stack once through, as its three roles would. Needs only Python itself."""

import argparse
import base64
import json
import sys
import time
from collections.abc import Mapping
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from deploy.local import credentials

NAME = "smoke"
SCRAPE_S = 60
TOOLS = [
    {"name": "refund_order", "description": "Refund an order to the customer's card."},
    {"name": "get_forecast", "description": "Tomorrow's weather in a city."},
]
GRID = {
    "loads": {"1": -2, "3": -10, "5": -8},
    "available": {"2": 28, "4": 34},
    "setpoints": {"2": {"p": 28, "q": 0}, "4": {"p": 34, "q": 0}, "6": {"p": 0, "q": 0}},
    "soc": {"6": 50},
}


class Failed(Exception):
    pass


def fetch(method: str, url: str, authorization: str = "", body: object = None, status: int = 200) -> Any:
    data = None if body is None else json.dumps(body).encode()
    request = Request(url, data, {"Authorization": authorization}, method=method)
    try:
        reply = build_opener(ProxyHandler({})).open(request, timeout=120)
    except HTTPError as refusal:
        reply = refusal
    except (OSError, HTTPException) as error:
        raise Failed(f"{method} {url}: {error}") from None
    with reply:
        text = reply.read()
    if reply.status != status:
        raise Failed(f"{method} {url} answered {reply.status}, not {status}: {text[:300]!r}")
    return json.loads(text or "null")


def expect(claim: str, holds: object) -> None:
    if not holds:
        raise Failed(f"not so: {claim}")
    print("ok:", claim)


def check_api(url: str, secrets: Mapping[str, str]) -> None:
    """Adds a catalog and a system named `smoke`, and removes them."""
    operator, agent, telemetry = (f"Bearer {secrets[f'{role.upper()}_TOKEN']}" for role in credentials.ROLES)
    query = {"query": "give the customer their money back", "filters": {"sources": [NAME]}}
    fetch("POST", f"{url}/route", "", query, status=401)
    fetch("PUT", f"{url}/catalogs/{NAME}", agent, TOOLS, status=403)
    fetch("PUT", f"{url}/catalogs/{NAME}", operator, TOOLS)
    route = fetch("POST", f"{url}/route", agent, query)
    expect("a query finds its tool", route["selected"] == f"{NAME}/refund_order" and not route["degraded"])
    report = {"route_id": route["route_id"], "tool": route["selected"], "outcome": "success"}
    applied = [fetch("POST", f"{url}/feedback", agent, report)["applied"] for _ in range(2)]
    expect("feedback is applied once", applied == [True, False])

    fetch("PUT", f"{url}/systems/{NAME}", operator, {"simulator": "anm6", "state": GRID, "lease_s": 0})
    fetch("PUT", f"{url}/systems/{NAME}/state", telemetry, {"state": GRID})

    def verdict(megawatts: float) -> str:
        action = {"tool": "set_generator", "arguments": {"device": 2, "p": megawatts, "q": 0}}
        return str(fetch("POST", f"{url}/admit", agent, {"system": NAME, "action": action})["verdict"])

    expect("easing an overload is admitted", verdict(19) == "safe_progress")
    expect("bringing it back is refused", verdict(28) == "fail")
    fetch("DELETE", f"{url}/systems/{NAME}", operator, status=204)
    fetch("DELETE", f"{url}/catalogs/{NAME}", operator)


def check_prometheus(url: str, authorization: str = "") -> None:
    deadline, seen = time.monotonic() + SCRAPE_S, None
    while not seen and time.monotonic() < deadline:
        time.sleep(0.5)
        seen = fetch("GET", f"{url}/api/v1/query?query=sum(turnout_routes_total)%3E0", authorization)["data"]["result"]
    expect("Prometheus has counted a route", seen)


def check_grafana(url: str, secrets: Mapping[str, str]) -> None:
    admin = "Basic " + base64.b64encode(f"admin:{secrets['GRAFANA_PASSWORD']}".encode()).decode()
    expect("Grafana has the dashboard", fetch("GET", f"{url}/api/dashboards/uid/turnout", admin)["dashboard"]["panels"])
    check_prometheus(f"{url}/api/datasources/proxy/uid/prometheus", admin)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--api", required=True, metavar="URL")
    parser.add_argument("--prometheus", metavar="URL")
    parser.add_argument("--grafana", metavar="URL")
    parser.add_argument("--secrets", type=Path, default=credentials.FILE)
    options = parser.parse_args()
    secrets = credentials.load(options.secrets)
    check_api(options.api, secrets)
    if options.prometheus:
        check_prometheus(options.prometheus)
    if options.grafana:
        check_grafana(options.grafana, secrets)


if __name__ == "__main__":
    try:
        main()
    except Failed as failure:
        sys.exit(f"smoke test failed: {failure}")
