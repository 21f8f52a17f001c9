"""Fetches the network's weights and checks them."""

import hashlib
from pathlib import Path

from clipmatch.errors import PreconditionError

REPOSITORY = "timm/mobilenetv3_small_100.lamb_in1k"
FILE_NAME = "model.safetensors"
SHA256 = "46d2c063b18125884c48937afa4c49e18128869e52e8db96df48bf0a4d7ff697"
_CACHE = Path.home() / ".cache" / "clipmatch"


def fetch(folder: Path | None = None) -> Path:
    """The weights in `folder`, or else in the user's cache; downloaded first if they are not there."""
    path = (folder or _CACHE) / FILE_NAME
    if not path.exists():
        _download(path.parent)
    if hashlib.sha256(path.read_bytes()).hexdigest() != SHA256:
        raise PreconditionError(f"{path} is not the model {REPOSITORY}: delete it, and try again", "WRONG_MODEL")
    return path


def _download(folder: Path) -> None:
    from huggingface_hub import hf_hub_download  # slow to import, and needed once

    try:
        hf_hub_download(REPOSITORY, FILE_NAME, local_dir=folder)
    except Exception as error:
        remedy = f"to work offline, put its {FILE_NAME} in {folder}"
        raise PreconditionError(f"cannot download the model {REPOSITORY} ({error}); {remedy}", "NO_MODEL") from error
