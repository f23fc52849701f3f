"""The encoder process, and its client. The model's libraries are imported in that process alone."""

from turnout_encoders.process.client import EncoderClient, connect
from turnout_encoders.process.own import OwnEncoder, own_encoder
from turnout_encoders.process.server import serve

__all__ = ["EncoderClient", "OwnEncoder", "connect", "own_encoder", "serve"]
