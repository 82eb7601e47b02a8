"""Whom each agent robs, and with whom it trades at what ratio, as the leader pulls ahead.

python against_the_leader.py games leader.png

It needs the data and render extras.
"""

import sys
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from katan_env import Record, events

folder, out = sys.argv[1:]
table = pd.DataFrame(events(map(Record.load, sorted(Path(folder).glob("*.katan")))))
table = table[table.kind.isin(["steal", "trade"]) & (table.lead > 0)].assign(
    gave=lambda rows: rows.filter(like="gave_").sum(axis=1),
    got=lambda rows: rows.filter(like="got_").sum(axis=1),
    lead=lambda rows: rows.lead.clip(upper=4),
)

# A trade is one row, from the side of the seat whose turn it is. Add the partner's side.
sides = {"seat": "target", "agent": "target_agent", "gave": "got"}
sides |= {other: one for one, other in sides.items()}
table = pd.concat([table, table[table.kind == "trade"].rename(columns=sides)])
behind = table[table.seat != table.leader].assign(with_leader=lambda it: it.target == it.leader)

figure = Figure(figsize=(11, 3.4), layout="constrained")
robs, trades, ratios = figure.subplots(1, 3, sharex=True)
for index, (_, own) in enumerate(behind.groupby("agent")):
    style = {"color": f"C{index}", "marker": "o"}
    for axes, kind in ((robs, "steal"), (trades, "trade")):
        axes.plot(own[own.kind == kind].groupby("lead").with_leader.mean(), **style)
    for with_leader, made in own[own.kind == "trade"].groupby("with_leader"):
        cards = made.groupby("lead")[["got", "gave"]].sum()
        ratios.plot(cards.got / cards.gave, linestyle="-" if with_leader else ":", **style)

robs.set(title="Share of its steals from the leader", ylim=(0, 1), xticks=range(1, 5))
trades.set(title="Share of its trades with the leader", ylim=(0, 1))
ratios.set(title="Cards got for one given\n(solid: the leader; dotted: others)")
figure.supxlabel("The leader's lead in public points (4 is 4 or more)")
names = [name.replace("$", r"\$") for name in sorted(set(behind.agent))]  # text, not a formula
figure.legend(robs.lines, names, loc="outside right upper")
figure.savefig(out, dpi=90)
