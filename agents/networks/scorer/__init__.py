"""Our default network, compiled: it plays without torch. nn/scorer.py is its twin in torch."""
