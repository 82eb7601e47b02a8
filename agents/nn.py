"""The base class of a user's own network. Importing this module loads torch."""

from katan_env.support.extras import require

require("torch", "train")
import torch  # noqa: E402

__all__ = ["Network"]


class Network(torch.nn.Module):
    """A policy and a value, which `train.py --network module:Class` trains by self-play.

    The constructor takes keyword arguments that JSON can hold. docs/experiments.md has an example.
    """

    def forward(
        self, observations: torch.Tensor, action_masks: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """From int8 (B, 1227) and bool (B, 374) to logits (B, 374) and values (B,).

        The logits of illegal actions are ignored. A value is the return of the seat that decides.
        """
        raise NotImplementedError(f"{type(self).__name__} has no forward method")
