"""A model on loopback, for Anthropic's Messages and OpenAI's Responses and Chat Completions.

It answers from a script, keeps each request, and refuses what the providers refuse:

    with ModelEndpoint() as model:
        model.play(Step("refund_order", "refund an order", {"order_id": 7}), "It is refunded.")
        ...  # run an agent whose SDK has `model.environment`
        assert not model.refusals and not model.changes
"""

from tests.support.model_endpoint.agent import Fault, Step
from tests.support.model_endpoint.prompts import Call, Prompt
from tests.support.model_endpoint.server import ModelEndpoint

__all__ = ["Call", "Fault", "ModelEndpoint", "Prompt", "Step"]
