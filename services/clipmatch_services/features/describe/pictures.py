"""An image-text model, which puts pictures and descriptions into one space."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import transformers
from cachetools import LRUCache
from PIL import Image

from clipmatch.v1.descriptions_pb2 import TextQuery
from clipmatch_services.common import vectors
from clipmatch_services.common.pictures import decode_jpeg
from clipmatch_services.features.copy.borders import without_borders
from clipmatch_services.features.describe import runtime
from clipmatch_services.features.describe.calibration import text_query
from clipmatch_services.features.similar.descriptor import grey_of

_KEPT_TEXTS = 256  # so that a round of feedback, or the next page, costs nothing


class PictureModel:
    def __init__(self, folder: Path, threads: int) -> None:
        self._threads = threads
        self._model = runtime.load(transformers.AutoModel, folder)
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        self._processor = transformers.AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
        self._texts: LRUCache[str, vectors.Vector] = LRUCache(_KEPT_TEXTS)
        self._tokenizing = threading.Lock()
        self.probe = self.text_vector("")
        self.dimensions = len(self.probe)

    def picture_vectors(self, jpegs: Sequence[bytes]) -> vectors.Vectors:
        frames = (without_borders(grey_of(frame)).cut(frame) for frame in map(decode_jpeg, jpegs))
        images = [Image.fromarray(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)) for frame in frames]
        with runtime.inferring(self._threads):
            inputs = self._processor(images=images, return_tensors="pt").to(self._model.device, self._model.dtype)
            return _vectors(self._model.get_image_features(**inputs))

    def text_vector(self, text: str) -> vectors.Vector:
        # SigLIP was trained on lower case, padded to its whole length, and is much worse on anything else.
        length = self._model.config.text_config.max_position_embeddings
        with self._tokenizing:
            if (known := self._texts.get(text)) is not None:
                return known
            tokens = self._tokenizer(
                [text.lower()], padding="max_length", max_length=length, truncation=True, return_tensors="pt"
            )
        with runtime.inferring(self._threads):
            vector: vectors.Vector = _vectors(self._model.get_text_features(**tokens.to(self._model.device)))[0]
        with self._tokenizing:
            self._texts[text] = vector
        return vector

    def query(self, text: str, for_ranking: bool) -> TextQuery:
        return text_query(text, self.text_vector(text), self.probe, self.scale_and_bias(), for_ranking)

    def scale_and_bias(self) -> tuple[float, float] | None:
        """None unless it is a SigLIP model."""
        if not hasattr(self._model, "logit_bias"):
            return None
        return self._model.logit_scale.float().exp().item(), self._model.logit_bias.item()


def _vectors(output: Any) -> vectors.Vectors:
    return vectors.unit(output.pooler_output.float().cpu().numpy())
