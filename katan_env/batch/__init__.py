"""Many games, stepped in one compiled call."""
