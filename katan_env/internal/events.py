"""Logs of events, for compiled code too. They are apart, so that few kernels depend on them."""

from ..encoding.events import EVENT_HIGH, EVENT_LOW, MOST_EVENTS, Event, play_noted, write_events
