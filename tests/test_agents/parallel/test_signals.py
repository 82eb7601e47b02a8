"""A signal that arrives twice is one request. A person's second one is another."""

import signal
from types import SimpleNamespace

import pytest

from katan_agents.parallel import signals


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(signals, "time", clock)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield clock
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize(("gap", "ending"), [(0.02, signals.Interrupted), (2, KeyboardInterrupt)])
def test_a_run_saves_unless_it_is_asked_again_later(number, gap, ending, clock):
    asked = []
    with pytest.raises(KeyboardInterrupt) as stop, signals.stopping_gently(lambda: asked.append(1)):
        signal.raise_signal(number)
        clock.now += gap
        signal.raise_signal(number)
    assert (stop.type, asked) == (ending, [1])


@pytest.mark.parametrize(
    ("number", "ending"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, signals.Stopped)]
)
def test_an_echo_does_not_interrupt_a_contests_saving(number, ending, clock):
    stops = []
    with signals.stopping_on_signals():
        for clock.now in (0, 0.02, 2):
            try:
                signal.raise_signal(number)
            except ending:
                stops.append(clock.now)
    assert stops == [0, 2]
