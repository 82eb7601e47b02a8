"""The benchmark: its frozen suite, its results, and model cards that state them."""
