"""A few tools for the example agents. Yours may be hundreds."""

from typing import Any

CATALOG = "example-shop"

_ORDERS = {"1182": {"item": "kettle", "total": 39.0, "status": "shipped"}}


def get_order(order_id: str) -> dict[str, Any]:
    """Look up an order's item, total and status."""
    return _ORDERS.get(order_id, {"status": "no such order"})


def track_parcel(order_id: str) -> dict[str, Any]:
    """Find where the parcel for an order is now."""
    raise ConnectionError("the carrier's service is not answering")  # so that Turnout has something to learn


def check_stock(item: str) -> dict[str, Any]:
    """Count how many of an item are in the warehouse."""
    return {"item": item, "in_stock": 12 if item == "kettle" else 0}


TOOLS = [get_order, track_parcel, check_stock]
