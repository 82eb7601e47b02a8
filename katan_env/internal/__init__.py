"""What katan_agents takes from inside katan_env. None of it is public.

`compiler` and `engine` are for compiled code. `games` opens a `Game` or a `GameBatch` to
Python code that must not pay for checks and copies, and seats agents. The others lead to the
folders of their jobs. They are apart because a kernel is compiled again when its imports change.
"""
