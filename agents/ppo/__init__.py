"""PPO self-play. Only `model`, `algorithm` and the modules that use them import torch."""
