"""What this process may use of the machine."""


def usable_cores() -> int:
    """No more than the CPU affinity and a container's quota allow."""
    import loky  # slow to import, and most programs never ask

    return int(loky.cpu_count())
