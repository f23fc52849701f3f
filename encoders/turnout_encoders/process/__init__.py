"""The encoder process, and its client. The model's libraries are imported in that process alone."""

from turnout_encoders.process.client import EncoderClient, connect
from turnout_encoders.process.server import serve
from turnout_encoders.process.supervisor import supervised

__all__ = ["EncoderClient", "connect", "serve", "supervised"]
