"""The network that plays: its features, its forward pass without torch, and its files."""
