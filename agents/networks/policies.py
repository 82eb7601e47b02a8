"""The quickest policy for a network."""

from ..scorer.weights import Worth
from .architecture import Trained
from .policy import Computing, Policy
from .scorer_policy import ScorerPolicy


def policy_for(trained: Trained, computing: Computing, worth: Worth) -> Policy:
    if trained.architecture.scorer:
        return ScorerPolicy(trained, computing, worth)
    if computing.bfloat16 is None and trained.architecture.name != "board":
        computing = computing._replace(bfloat16=False)  # it could change a user's results
    from ..nn.network import has_hook
    from .modules import has_compiled_twin, module_of
    from .torch_policy import TorchPolicy

    network = module_of(trained)
    if has_compiled_twin(network) and not has_hook(network, "critic"):
        return ScorerPolicy(trained, computing, worth, needs_truth=has_hook(network, "losses"))
    return TorchPolicy(network, computing, worth)
