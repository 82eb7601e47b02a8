"""Networks, the agents that play them, how they learn, and the checkpoints that hold them."""
