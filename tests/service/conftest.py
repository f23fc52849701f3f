import pytest

from turnout_encoders import EncoderConfig
from turnout_encoders.process import supervised


@pytest.fixture(scope="module")
def encoder():
    """The address of one encoder process, for the servers that a module starts."""
    with supervised(EncoderConfig()) as address:
        yield address
