import pytest

from turnout_encoders import EncoderConfig
from turnout_encoders.process import own_encoder


@pytest.fixture(scope="module")
def encoder():
    """The address of one encoder process, for the servers that a module starts."""
    with own_encoder(EncoderConfig()) as own:
        own.loaded.result()
        yield own.address
