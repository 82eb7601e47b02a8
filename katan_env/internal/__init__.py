"""The one way in which katan_agents reaches past the public names. It is not public itself.

`engine` is for compiled code. `games` opens a `Game` or a `GameBatch` to Python code that must not
pay for checks and copies. They are apart so that a kernel's cache depends on the first alone.
"""
