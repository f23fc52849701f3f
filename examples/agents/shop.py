"""A few tools for the example agents, in the form that they would have in yours: definitions and functions."""

from collections.abc import Callable
from typing import Any

CATALOG = "example-shop"

_ORDERS = {"1182": {"item": "kettle", "total": 39.0, "status": "shipped"}}


def get_order(order_id: str) -> dict[str, Any]:
    return _ORDERS.get(order_id, {"status": "no such order"})


def track_parcel(order_id: str) -> dict[str, Any]:
    """Always down, so that Turnout has something to learn."""
    raise ConnectionError("the carrier's service is not answering")


def check_stock(item: str) -> dict[str, Any]:
    return {"item": item, "in_stock": 12 if item == "kettle" else 0}


def _definition(name: str, description: str, parameter: str) -> dict[str, Any]:
    parameters = {"type": "object", "properties": {parameter: {"type": "string"}}, "required": [parameter]}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


DEFINITIONS = [
    _definition("get_order", "Look up an order's item, total and status", "order_id"),
    _definition("track_parcel", "Find where the parcel for an order is now", "order_id"),
    _definition("check_stock", "Count how many of an item are in the warehouse", "item"),
]
FUNCTIONS: dict[str, Callable[..., dict[str, Any]]] = {
    "get_order": get_order,
    "track_parcel": track_parcel,
    "check_stock": check_stock,
}
