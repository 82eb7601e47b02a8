"""Our default network, which scores candidate actions: in torch, and compiled."""
