"""What a network of your own builds on. Importing this module loads torch."""

from katan_env.support import require

require("torch", "train")
from .networks.features import FEATURES  # noqa: E402
from .networks.network import HouseInput, Network, Output  # noqa: E402
from .networks.scorer.module import Scorer  # noqa: E402

__all__ = ["FEATURES", "HouseInput", "Network", "Output", "Scorer"]
