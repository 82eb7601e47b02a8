"""`hf:OWNER/REPO@REVISION`: a checkpoint on the Hugging Face Hub. No other file is fetched."""

import re
from pathlib import Path

from katan_env.support import checks, require

from ..networks.checkpoint import SUFFIX, InvalidCheckpoint, read_checkpoint

HUB = "hf:"
MODEL_FILE = f"model{SUFFIX}"
REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
# A revision becomes a path in the library's cache, so no part of it may be `..`.
_NAME = re.compile(rf"{HUB}({REPOSITORY.pattern})(?:@(\w[\w.+-]*(?:/\w[\w.+-]*)*))?", re.ASCII)
_REASONS = {  # by the library's errors; the first that fits
    "GatedRepoError": "the repository is gated: ask for access, and run `hf auth login`",
    "RepositoryNotFoundError": "there is no such repository; for a private one, `hf auth login`",
    "RevisionNotFoundError": "the repository has no such branch, tag or commit",
    "LocalEntryNotFoundError": "the Hub cannot be reached, and the file is not in its cache here",
    "EntryNotFoundError": f"the repository has no {MODEL_FILE}, which `katan card` writes",
}


def fetch(name: str) -> Path:
    """The checkpoint in the library's cache. A commit that is there needs no network."""
    if not (match := _NAME.fullmatch(name)):
        raise InvalidCheckpoint(f"expected {HUB}OWNER/REPO@REVISION, not {checks.brief(name)}")
    hub = require("huggingface_hub", "hub")
    verbosity = hub.logging.get_verbosity()
    hub.logging.set_verbosity_error()  # or it prints two lines for each try
    try:
        path = Path(hub.hf_hub_download(match[1], MODEL_FILE, revision=match[2]))
    except Exception as error:  # its HTTP client has errors of its own
        kinds = [kind.__name__ for kind in type(error).__mro__]
        known = (reason for kind, reason in _REASONS.items() if kind in kinds)
        reason = next(known, " ".join(str(error).split()))
        raise InvalidCheckpoint(f"cannot load {name}: {reason}") from error
    finally:
        hub.logging.set_verbosity(verbosity)
    try:
        read_checkpoint(path)
    except InvalidCheckpoint as error:
        reason = str(error).replace(str(path), f"its {MODEL_FILE}")
        raise InvalidCheckpoint(f"cannot load {name}: {reason}") from None
    return path


def at_commit(name: str) -> str:
    """The name with the commit that its branch or tag stands for now."""
    return f"{name.partition('@')[0]}@{fetch(name).parent.name}"
