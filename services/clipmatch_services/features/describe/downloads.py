"""Finds a model's files: in a folder, in the package that brings it, or on the Hugging Face Hub."""

import hashlib
import logging
import re
from collections.abc import Mapping
from contextlib import AbstractContextManager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from clipmatch.descriptions import DEFAULT_MODELS, PICTURES, SPEECH, TEXT
from clipmatch.errors import InvalidInputError, PreconditionError, reading
from clipmatch.v1.descriptions_pb2 import Model
from clipmatch_services.features.model.weights import asking_the_hub

BUNDLED = DEFAULT_MODELS[TEXT]  # its files come with the package of that name, whose version the extra fixes
PINNED = {
    "google/siglip-base-patch16-224": "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    "openai/whisper-tiny": "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    "openai/whisper-base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "openai/whisper-small": "973afd24965f72e36ca33b3055d56a652f456b4d",
}

# Weights are taken only in formats that cannot hold a program.
_TRANSFORMERS_FILES = ("config.json", "tokenizer_config.json", "*processor_config.json", "model*.safetensors")
_NEEDED = {PICTURES: _TRANSFORMERS_FILES, SPEECH: _TRANSFORMERS_FILES, TEXT: ("*det*.onnx", "*rec*.onnx")}
_SMALL_FILES = ("*.json", "*.txt", "*.model")
_UNWANTED = ("*/*", "*fp32*")  # the same weights, for other runtimes or at twice the size
_HUB_NAME = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(?:@(?P<revision>[\w./-]+))?")
_HASHED_BLOCKS, _BLOCK_BYTES = 256, 4096

logger = logging.getLogger("clipmatch")


class ModelFiles:
    def __init__(self, model_folder: Path | None) -> None:
        self._cache = model_folder / "hub" if model_folder else None  # None is the hub's own, which programs share

    def resolve(self, source: str, name: str) -> Model:
        """The model that a name means now."""
        if source == TEXT and name == BUNDLED:
            return Model(source=source, name=name, revision=_hash_of_weights(source, _bundled_folder()))
        if (folder := Path(name).expanduser()).is_dir():
            return Model(source=source, name=str(folder.resolve()), revision=_hash_of_weights(source, folder))
        if not (parts := _HUB_NAME.fullmatch(name)):
            raise InvalidInputError(
                f"The model {name[:200]!r} is neither a folder nor a name such as {DEFAULT_MODELS[SPEECH]}.", "NO_MODEL"
            )
        repository = parts["repository"]
        revision = parts["revision"] or PINNED.get(repository, "main")
        if not re.fullmatch("[0-9a-f]{40}", revision):
            from huggingface_hub import model_info

            with _asking_about(repository):
                revision = model_info(repository, revision=revision, **_access(repository)).sha
        return Model(source=source, name=repository, revision=revision)

    def on_disk(self, model: Model) -> Path | None:
        """None if it has yet to be downloaded."""
        if not is_on_the_hub(model):
            folder = _bundled_folder() if model.name == BUNDLED else Path(model.name)
            if _hash_of_weights(model.source, folder) != model.revision:
                raise PreconditionError(
                    f"The model in {folder} has changed. Run `clipmatch describe` again.", "MODEL_CHANGED"
                )
            return folder
        from huggingface_hub import errors, snapshot_download

        try:
            folder = Path(snapshot_download(**self._snapshot(model), local_files_only=True))
        except errors.LocalEntryNotFoundError:
            return None
        return None if _lacking(model.source, folder) else folder

    def download_bytes(self, model: Model) -> int:
        return 0 if self.on_disk(model) else sum(self._missing(model).values())

    def fetch(self, model: Model) -> Path:
        if folder := self.on_disk(model):
            return folder
        from huggingface_hub import hf_hub_download

        missing = self._missing(model)
        logger.info("downloading", extra={"fields": {"model": model.name, "bytes": sum(missing.values())}})
        with _asking_about(model.name):
            # The weights come last, so that a download that was cut short does not look whole.
            for file in sorted(missing, key=missing.__getitem__):
                hf_hub_download(model.name, file, revision=model.revision, cache_dir=self._cache, **_access(model.name))
        if folder := self.on_disk(model):
            return folder
        raise _not_a_model(model.source, model.name)

    def _missing(self, model: Model) -> Mapping[str, int]:
        from huggingface_hub import snapshot_download, utils

        with _asking_about(model.name), utils.disable_progress_bars():  # type: ignore[attr-defined]
            files: Any = snapshot_download(**self._snapshot(model), dry_run=True)
        if not all(any(Path(file.filename).match(needed) for file in files) for needed in _NEEDED[model.source]):
            raise _not_a_model(model.source, model.name)
        return {file.filename: file.file_size or 0 for file in files if file.will_download}

    def _snapshot(self, model: Model) -> dict[str, Any]:
        return {
            "repo_id": model.name,
            "revision": model.revision,
            "cache_dir": self._cache,
            "allow_patterns": [*_NEEDED[model.source], *_SMALL_FILES],
            "ignore_patterns": list(_UNWANTED),
            **_access(model.name),
        }


def is_on_the_hub(model: Model) -> bool:
    return bool(_HUB_NAME.fullmatch(model.name))


def _access(repository: str) -> dict[str, Any]:
    """The user's token goes only with a model of their own choice, which may be private."""
    return {"token": False if repository in PINNED else None}


def _asking_about(repository: str) -> AbstractContextManager[None]:
    return asking_the_hub(repository, remedy="check its name, or to work offline, name a folder that holds it")


def _bundled_folder() -> Path:
    package = find_spec(BUNDLED)
    assert package
    assert package.origin
    return Path(package.origin).with_name("models")


def _lacking(source: str, folder: Path) -> bool:
    return not all(any(folder.glob(pattern)) for pattern in _NEEDED[source])


def _not_a_model(source: str, place: object) -> InvalidInputError:
    return InvalidInputError(f"{place} is no model of {source}: that needs {', '.join(_NEEDED[source])}.", "NO_MODEL")


def _hash_of_weights(source: str, folder: Path) -> str:
    """Of blocks from all over them, which is quick, and the same for a copy of the folder."""
    if _lacking(source, folder):
        raise _not_a_model(source, folder)
    digest = hashlib.sha256()
    for path in sorted(path for pattern in _NEEDED[source] for path in folder.glob(pattern) if path.suffix != ".json"):
        with reading(path), path.open("rb") as file:
            size = path.stat().st_size
            for block in range(_HASHED_BLOCKS):
                file.seek(size * block // _HASHED_BLOCKS)
                digest.update(file.read(_BLOCK_BYTES))
    return digest.hexdigest()[:40]
