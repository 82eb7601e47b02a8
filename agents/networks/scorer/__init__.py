"""Our default network, compiled: it plays without torch. module.py is its twin in torch."""
