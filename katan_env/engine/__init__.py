"""The rules, compiled with Numba. Internal: nothing here checks its arguments."""
