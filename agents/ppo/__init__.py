"""PPO by self-play: collect.py plays, advantages.py judges, and loss.py says what to learn.

They know a network only as a `Policy`. Collecting needs no torch, unless the policy does.
"""
