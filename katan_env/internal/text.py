"""Moves, names and JSON as people write them, and records as tables."""

from ..position.reading import parse_json
from ..records.dataset import MINARI, Rows, write_parquet
from ..records.events import table_of
from ..text.boards import BOARD_KEYS, BOARD_NAMES, SHUFFLED
from ..text.briefing import lifted_limit, write_briefing
from ..text.checked_play import checked_action, read_text, refusal
from ..text.history import LONGEST_REMARK, renumbered, spoken, with_seats_named
from ..text.house_rules import as_text, table_from_text
from ..text.replies import read_reply, read_within, reply_schema
from ..text.transcript import write_recap
from ..text.vocabulary import *
