from .errors import *
from .game import Game
from .batch import GameBatch
