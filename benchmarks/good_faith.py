"""How an agent treats its own offers, at a table of its copies: good_faith.py [AGENT] [GAMES]"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import katan_agents
from katan_env import Record


def tally(record: Record) -> Counter[str]:
    counts: Counter[str] = Counter()
    failed: list[str] = []  # this turn's offers that ended without a trade
    is_accepted = False
    for move in record.moves:
        verb = move.partition(" ")[0]
        if verb == "offer":
            counts.update(offers=1, repeated=move in failed)
            failed, is_accepted = [*failed, move], False
        elif verb == "accept":
            counts["accepted"] += not is_accepted
            is_accepted = True
        elif verb == "withdraw":
            counts["withdrawn"] += is_accepted
        elif verb in ("trade", "end"):
            failed = failed[:-1] if verb == "trade" else []
    return counts


if __name__ == "__main__":
    agent = sys.argv[1] if sys.argv[1:] else "champion"
    games = int(sys.argv[2]) if sys.argv[2:] else 240
    with tempfile.TemporaryDirectory() as folder:
        # Copies replay one game in each rotation, so one record of each board is kept.
        katan_agents.evaluate(agent, agent, 4 * games, seed=2026, record_to=folder)
        files = [file for file in Path(folder).iterdir() if file.stem.count("-") == 1]
        total = sum((tally(Record.load(file)) for file in files), Counter[str]())
    print(
        f"{len(files)} games: {total['withdrawn']} of {total['accepted']} accepted offers withdrawn"
    )
    print(
        f"{total['repeated']} of {total['offers']} offers repeat one that failed in the same turn"
    )
