"""Learning algorithms, and what one of your own builds on. Importing this module loads torch."""

from katan_env.support import require

require("torch", "train")
from ..networks.policy import Evaluation  # noqa: E402
from .algorithm import Algorithm, Batch, Rollout  # noqa: E402
from .distill import Distill  # noqa: E402
from .mmd import MMD  # noqa: E402
from .ppo import PPO  # noqa: E402
from .soft_ppo import SoftPPO  # noqa: E402

__all__ = ["MMD", "PPO", "Algorithm", "Batch", "Distill", "Evaluation", "Rollout", "SoftPPO"]
