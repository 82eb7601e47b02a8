"""Games as text that replays exactly, and as arrays."""
