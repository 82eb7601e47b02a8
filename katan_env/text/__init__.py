"""Moves and names as people type them, and the reasons why a move is refused."""
