"""Network architectures, and the checkpoints that hold their weights."""
