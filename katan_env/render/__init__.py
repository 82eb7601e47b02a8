"""How a game looks to a person."""
