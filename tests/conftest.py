import os

import pytest
from helpers import make_position

os.environ.setdefault("SDL_VIDEODRIVER", "dummy")


@pytest.fixture
def position():
    return make_position
