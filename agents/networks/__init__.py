"""Network architectures, how each plays and learns, and the checkpoints that hold their weights."""
