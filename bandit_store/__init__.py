"""What is learned from outcomes, and where it is kept."""

from bandit_store.store import Store, StoreError
from bandit_store.urls import open_store

__all__ = ["Store", "StoreError", "open_store"]
