"""Other processes, on this machine and on Ray, and the signals that stop them."""
