"""Which models this process may use, and those that it has loaded."""

import importlib
import threading
from concurrent.futures import Future, wait
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from clipmatch._util.cpu import usable_cores
from clipmatch.descriptions import DEFAULT_MODELS, MODEL_OPTIONS, PICTURES, SPEECH, TEXT
from clipmatch.errors import ClipmatchError, InvalidInputError, PermissionDeniedError, PreconditionError
from clipmatch.rpc.scope import Scope, current_scope
from clipmatch.v1.descriptions_pb2 import Model
from clipmatch_services.common.wiring import Wiring
from clipmatch_services.features.describe.downloads import ModelFiles, is_on_the_hub

_CLASSES = {PICTURES: "PictureModel", SPEECH: "SpeechModel", TEXT: "TextModel"}  # each in the module of its source
_PACKAGES = {
    PICTURES: ("torch", "transformers", "sentencepiece"),
    SPEECH: ("torch", "transformers", "silero_vad"),
    TEXT: ("rapidocr",),
}
_POLL_SECONDS = 0.2


class Models:
    """A server uses only the models that it was started with. Embedded, the caller is the machine's own user."""

    def __init__(self, wiring: Wiring) -> None:
        self.files = ModelFiles(wiring.model_folder)
        self._embedded = wiring.embedded
        self._names = DEFAULT_MODELS | dict(wiring.models)
        self._threads = usable_cores() if wiring.embedded else max(usable_cores() - 1, 1)  # one is left for queries
        self._own: dict[str, Model] = {}
        self._loading: dict[str, tuple[str, Future[Any]]] = {}  # by source, with its revision
        self._lock = threading.Lock()
        self._importing = threading.Lock()

    def choose(self, source: str, name: str, recorded: Model | None) -> Model:
        if source not in self._names:
            raise InvalidInputError(f"A source is one of {', '.join(self._names)}.", "BAD_SOURCE")
        own = self._names[source]
        if not (self._embedded or name in ("", own, own.partition("@")[0])):
            raise PermissionDeniedError(
                f"This server describes {source} with {own}. Only its operator can choose another model, "
                f"with `clipmatch serve {MODEL_OPTIONS[source]}`.",
                "MODEL_NOT_ALLOWED",
            )
        self._check_extra(source)
        if not self._embedded:
            return self._allowed(recorded) if recorded and not name else self._own_model(source)
        if recorded and name in ("", recorded.name) and is_on_the_hub(recorded):
            return recorded  # a repository that has moved on since would have everything described again
        return self.files.resolve(source, name or (recorded.name if recorded else own))

    def loaded(self, model: Model, may_download: bool = False) -> Any:
        """Embedded, only `describe` may download, since it has told the user first."""
        with self._lock:
            revision, loading = self._loading.get(model.source, ("", None))
        if not (loading and revision == model.revision and not (loading.done() and loading.exception())):
            loading = self._start_loading(model, may_download or not self._embedded)
        scope = current_scope.get() or Scope()
        while not wait([loading], _POLL_SECONDS).done:
            scope.sleep(0)
        return loading.result()

    def _start_loading(self, model: Model, may_download: bool) -> Future[Any]:
        self._check_extra(model.source)
        model = model if self._embedded else self._allowed(model)
        if not (may_download or self.files.on_disk(model)):
            raise PreconditionError(
                f"The library was described with {model.name}, which is not on this machine. "
                f"`clipmatch describe --only {model.source}` downloads it.",
                "NO_MODEL",
            )
        with self._lock:
            revision, loading = self._loading.get(model.source, ("", None))
            if not (loading and revision == model.revision and not loading.done()):
                loading = Future()
                self._loading[model.source] = model.revision, loading
                # A download cannot be interrupted, and must not keep the process from ending.
                threading.Thread(target=self._load, args=[model, loading], name="clipmatch-model", daemon=True).start()
        return loading

    def _load(self, model: Model, loading: Future[Any]) -> None:
        try:
            loading.set_result(self._built(model, self.files.fetch(model)))
        except ClipmatchError as error:
            loading.set_exception(error)
        except Exception as error:  # the runtimes refuse a model of the wrong kind with errors of every class
            cause = f"Cannot use {model.name} as a model of {model.source} ({type(error).__name__}: {error})."
            loading.set_exception(PreconditionError(cause, "BAD_MODEL"))

    def _built(self, model: Model, folder: Path) -> Any:
        with self._importing:  # Transformers imports its parts at first use, which is not safe side by side
            module = importlib.import_module(f"{__package__}.{model.source}")
            return getattr(module, _CLASSES[model.source])(folder, self._threads)

    def _own_model(self, source: str) -> Model:
        if source not in self._own:
            self._own[source] = self.files.resolve(source, self._names[source])
        return self._own[source]

    def _allowed(self, model: Model) -> Model:
        own, option = self._own_model(model.source), MODEL_OPTIONS[model.source]
        if model.revision != own.revision:
            raise PreconditionError(
                f"The collection was described with {model.name}@{model.revision[:8]}, and this server has "
                f"{own.name}@{own.revision[:8]}. Start the server with another {option}, "
                f"or describe it again with `clipmatch describe {option} {self._names[model.source]}`.",
                "MODEL_MISMATCH",
            )
        return own

    def _check_extra(self, source: str) -> None:
        if not all(map(find_spec, _PACKAGES[source])):
            where = "In clipmatch's folder" if self._embedded else "On the server, in clipmatch's folder"
            raise PreconditionError(
                f"This needs the `describe` extra. {where}, run: pip install '.[describe]'", "NO_EXTRA"
            )
