"""The encoder process, and its client. The model's libraries are imported in that process alone."""

from encoders.process.client import EncoderClient, connect
from encoders.process.server import serve
from encoders.process.supervisor import supervised

__all__ = ["EncoderClient", "connect", "serve", "supervised"]
