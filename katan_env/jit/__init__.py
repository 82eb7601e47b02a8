"""Our use of Numba: decorators, the disk cache and machine operations."""
