"""Agents at the table. Environments, contests, the page and the pool share this."""
