"""What an analysis finds. Chances are shares from 0 to 1."""

from dataclasses import asdict, dataclass
from typing import Any

_SHOWN = 10


@dataclass(frozen=True)
class MoveChance:
    """A `move` as text, and the `win_chance` of the seat that makes it."""

    move: str
    win_chance: float
    margin: float
    """Half the 95% interval of its gap to the best move, from the sampling of cards and dice."""
    probability: float
    """How likely the network is to choose it without looking ahead."""


@dataclass(frozen=True)
class PositionAnalysis:
    """What `analyse` finds in a position. It prints as a table."""

    seat: int
    """The one to move."""
    moves: tuple[MoveChance, ...]
    """Best first: all legal moves, but of offers only the network's twelve likeliest."""
    played: str | None = None
    """The move that a record goes on with."""

    def to_dict(self) -> dict[str, Any]:
        """As `--json` prints it."""
        return asdict(self)

    def __str__(self) -> str:
        shown = [m for rank, m in enumerate(self.moves) if rank < _SHOWN or m.move == self.played]
        width = max(len(found.move) for found in shown)
        lines = [f"Seat {self.seat} to move", "", f"{'Move':{width}}  Win chance  Margin  Network"]
        lines += [
            f"{m.move:{width}}  {m.win_chance:10.1%}  {m.margin:6.1%}  {m.probability:7.0%}"
            + "  (played)" * (m.move == self.played)
            for m in shown
        ]
        return "\n".join(lines)


@dataclass(frozen=True)
class Mistake:
    index: int
    """Into the record's moves: how many came before."""
    turn: int
    """Counted from 1; 0 in the set-up."""
    played: str
    better: str
    cost: float
    """The chance of winning that the better move would have added."""
    margin: float
    """Half the 95% interval of the cost, from the sampling of cards and dice."""

    def __str__(self) -> str:
        cost = f"{-100 * self.cost:+5.1f} ±{100 * self.margin:.1f}"
        return f"{cost}  {_when(self.index, self.turn)}: {self.played}; better: {self.better}"


@dataclass(frozen=True)
class Swing:
    """What one roll, card or theft gave a seat, beyond what was to be expected."""

    index: int
    turn: int
    move: str
    luck: float

    def __str__(self) -> str:
        return f"{100 * self.luck:+5.1f}  {_when(self.index, self.turn)}: {self.move}"


@dataclass(frozen=True)
class SeatAnalysis:
    seat: int
    name: str
    mistakes: tuple[Mistake, ...]
    """Costliest first."""
    luck: dict[str, float]
    """The sums for `rolls`, `cards` and `thefts`."""
    swings: tuple[Swing, ...]
    """The largest strokes of luck, good or bad."""

    def __str__(self) -> str:
        name = "".join(filter(str.isprintable, self.name))
        luck = ", ".join(f"{kind} {100 * total:+.1f}" for kind, total in self.luck.items())
        lines = [
            f"Seat {self.seat}" + f" ({name})" * (name != f"Seat {self.seat}"),
            "  Costliest decisions:" + " none that is clearly a mistake" * (not self.mistakes),
            *(f"    {mistake}" for mistake in self.mistakes),
            f"  Luck: {luck}",
            *(f"    {swing}" for swing in self.swings),
        ]
        return "\n".join(lines)


@dataclass(frozen=True)
class GameAnalysis:
    """What `analyse` finds in a record. Of a very long one, it weighs 1,500 decisions."""

    winner: int | None
    """The seat that reached the points."""
    seats: tuple[SeatAnalysis, ...]
    """For each, its `name`, up to eight `mistakes`, its `luck` and its largest `swings` of luck."""
    win_chances: tuple[tuple[float, ...], ...]
    """For each seat, at the start and after each move. Partners have the same chance."""
    winners: tuple[int, ...] = ()
    """The winner, and its partner if it has one."""

    def to_dict(self) -> dict[str, Any]:
        """As `--json` prints it."""
        return asdict(self)

    def __str__(self) -> str:
        seats = f"Seat{'s' * (len(self.winners) > 1)} {' and '.join(map(str, self.winners))}"
        ending = f"{seats} won." if self.winners else "Nobody has won."
        units = "Costs, their 95% margins and luck are in percentage points of win chance."
        return "\n\n".join([f"{ending} {units}", *map(str, self.seats)])


def _when(index: int, turn: int) -> str:
    return f"move {index}, " + (f"turn {turn}" if turn else "set-up")
