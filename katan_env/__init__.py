from .errors import *
from .game import Game
from .batch import GameBatch
__version__ = "0.1.0"
