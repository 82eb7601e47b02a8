"""A training run: its settings, its rollouts and updates, its folder, and studies of several."""
