"""What to play in a position, and where a game was won and lost. See docs/analysis.md."""
