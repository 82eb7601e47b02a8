"""Moves, names and JSON as people write them."""

from ..position.reading import parse_json
from ..text.checked_play import checked_action, read_text, refusal
from ..text.mappings import read_list, read_mapping, write_counts
from ..text.replies import find_move
from ..text.vocabulary import RESOURCE_NAMES, as_key, tidy
