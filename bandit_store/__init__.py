"""What is learned from outcomes, and where it is kept."""

from bandit_store.availability import Outcome
from bandit_store.bandit import Bandit, Health, Receipt, Route
from bandit_store.policies import Candidate, PolicyName, metadata_prior
from bandit_store.ranking import Held, Ranked, Ranking
from bandit_store.routes import NotListed, OutcomeConflict, TooManyCalls, UnknownRoute
from bandit_store.store import Store, StoreError
from bandit_store.urls import open_store

__all__ = [
    "Bandit",
    "Candidate",
    "Health",
    "Held",
    "NotListed",
    "Outcome",
    "OutcomeConflict",
    "PolicyName",
    "Ranked",
    "Ranking",
    "Receipt",
    "Route",
    "Store",
    "StoreError",
    "TooManyCalls",
    "UnknownRoute",
    "metadata_prior",
    "open_store",
]
