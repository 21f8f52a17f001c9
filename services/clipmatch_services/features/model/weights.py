"""Fetches the network's weights and checks them, and keeps the model that is built from them."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path

from safetensors.numpy import load_file

from clipmatch._util.atomic_write import replacing
from clipmatch.errors import InvalidInputError, PreconditionError

REPOSITORY = "timm/mobilenetv3_small_100.lamb_in1k"
REVISION = "76b303ec28c466e9df37f4745dfb7aef20ab87ae"
FILE_NAME = "model.safetensors"
SHA256 = "46d2c063b18125884c48937afa4c49e18128869e52e8db96df48bf0a4d7ff697"
_CACHE = Path.home() / ".cache" / "clipmatch"


def fetch(folder: Path | None = None) -> Path:
    """The weights in `folder`, or else in the user's cache; downloaded first if they are not there."""
    path = (folder or _CACHE) / FILE_NAME
    if not path.exists():
        download(REPOSITORY, REVISION, FILE_NAME, path.parent)
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if digest != SHA256:
        raise PreconditionError(f"{path} is not the model {REPOSITORY}: delete it, and try again", "WRONG_MODEL")
    model(path)  # now, as the folder may be read-only from here on
    return path


def model(weights: Path) -> bytes:
    """The ONNX model of fetched weights. It is kept beside them, under a name that changes with its making."""
    recipe = files(__package__).joinpath("mobilenet.py").read_bytes() + SHA256.encode()
    path = weights.with_name(f"network-{hashlib.sha256(recipe).hexdigest()[:16]}.onnx")
    with suppress(OSError):
        return path.read_bytes()
    from clipmatch_services.features.model import mobilenet  # onnx takes half a second to import

    built = mobilenet.build(load_file(weights))
    with suppress(InvalidInputError), replacing(path) as file:  # in a read-only folder, each start builds it again
        file.write(built)
    return built


def download(repository: str, revision: str, file_name: str, folder: Path) -> None:
    """Fetches one public file. The hub gets neither the user's token nor any report of how it is used."""
    from huggingface_hub import hf_hub_download  # slow to import, and needed once

    with asking_the_hub(repository, remedy=f"to work offline, put its {file_name} in {folder}"):
        hf_hub_download(repository, file_name, revision=revision, local_dir=folder, token=False)


@contextmanager
def asking_the_hub(repository: str, remedy: str) -> Iterator[None]:
    from huggingface_hub import constants

    # The library has no argument for this. The user's own program gets its setting back.
    as_it_was, constants.HF_HUB_DISABLE_TELEMETRY = constants.HF_HUB_DISABLE_TELEMETRY, True
    try:
        yield
    except Exception as error:  # the hub, its HTTP client and its storage each have errors of their own
        raise PreconditionError(f"cannot download the model {repository} ({error}); {remedy}", "NO_MODEL") from error
    finally:
        constants.HF_HUB_DISABLE_TELEMETRY = as_it_was
