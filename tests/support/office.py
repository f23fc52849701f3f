"""A few tools, and queries in a jargon that no untrained model knows."""

from turnout_encoders.training import Example
from turnout_encoders.types import Document

DESCRIPTIONS = {
    "refund": "Give a customer their money back",
    "forecast": "Tomorrow's weather in a city",
    "translate": "Put a text into another language",
    "book_room": "Reserve a meeting room",
}
JARGON = {"refund": "walrus", "forecast": "trombone", "translate": "pickle"}
DOCUMENTS = [Document(name, name, description) for name, description in DESCRIPTIONS.items()]


def jargon(*patterns):
    return [Example(pattern.format(word), (tool,)) for pattern in patterns for tool, word in JARGON.items()]


TRAINING = jargon("do a {}", "{} please", "I need the {} now", "run {} for me", "time for a {}", "start the {}")
VALIDATION = jargon("could you {} this", "one more {}")
TEST = jargon("we want a {} today", "{} it")
