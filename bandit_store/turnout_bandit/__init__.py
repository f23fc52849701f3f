"""What is learned from outcomes, and where it is kept."""

from turnout_bandit.bandit import Bandit, Effect, Health, Receipt, Route
from turnout_bandit.learning.availability import Outcome
from turnout_bandit.learning.policies import Candidate, PolicyName, metadata_prior
from turnout_bandit.learning.ranking import Held, Ranked, Ranking
from turnout_bandit.learning.routes import NotListed, OutcomeConflict, TooManyCalls, UnknownRoute
from turnout_bandit.stores.contract import Store, StoreError
from turnout_bandit.stores.urls import open_store

__all__ = [
    "Bandit",
    "Candidate",
    "Effect",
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
