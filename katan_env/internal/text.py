"""Moves, names and JSON as people write them."""

from ..position.reading import parse_json
from ..text.boards import BOARD_KEYS, BOARD_NAMES, SHUFFLED
from ..text.briefing import lifted_limit, write_briefing
from ..text.checked_play import checked_action, read_text, refusal
from ..text.house_rules import as_text, table_from_text
from ..text.mappings import read_list, read_mapping
from ..text.recap import write_recap
from ..text.replies import read_reply
from ..text.reply_schema import read_within, reply_schema
from ..text.talk import LONGEST_REMARK, renumbered, spoken, with_seats_named
from ..text.vocabulary import CARD_NAMES, ITEM_NAMES, RESOURCE_NAMES, as_key, tidy
