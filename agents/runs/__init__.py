"""A training run: its settings, its folder, its logs, and starting and resuming it."""
