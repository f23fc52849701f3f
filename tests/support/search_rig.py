"""The real default model behind an engine, with a record of what it was asked to encode."""

from functools import cache

from turnout_encoders import EncoderConfig
from turnout_encoders.runtimes.embedder import load_embedders
from turnout_encoders.search import Engine
from turnout_encoders.types import Document, Query


@cache
def _model():
    return load_embedders(EncoderConfig(device="cpu", threads=1))[0]


class Recorder:
    def __init__(self, fingerprint="recorded"):
        self.fingerprint, self.dimension = fingerprint, _model().dimension
        self.texts = []

    def encode(self, texts):
        self.texts += texts
        return _model().encode(texts)


def tool(name, description="", **fields):
    return Document(fields.pop("id", name), name, description, **fields)


def loaded(documents, cache_dir=None, embedder=None):
    """An engine that holds the documents as the index "tools"."""
    engine = Engine(Recorder(), embedder or Recorder(), cache_dir)
    engine.load("tools", documents)
    return engine


def search(engine, text, index="tools", **options):
    return engine.search([(index, Query(text, **options))])[0]


def ids(engine, text, **options):
    return [hit.id for hit in search(engine, text, **options).hits]


EVERYDAY = [
    tool("get_weather", "Get the forecast for a city."),
    tool("send_email", "Send an email to a recipient."),
    tool("refund_order", "Refund the payment for an order."),
    tool("book_flight", "Book an airline ticket."),
    tool("resize_image", "Change the size of a picture."),
]
