"""A reference that holds its fingerprints in memory and compares every vector. It suits a few hours of video."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np
from numpy.typing import NDArray

from clipmatch.v1.media_pb2 import Part
from clipmatch.v1.video_pb2 import Entry, Video
from clipmatch_services.common.pictures import Box
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.reference import Content, Neighbour, Reading
from clipmatch_services.matching.spans import Span


class MemoryReference:
    def __init__(self, fingerprints: Mapping[str, Sequence[Part]]) -> None:
        self._chunks = {name: [part.chunk for part in parts[1:-1]] for name, parts in fingerprints.items()}
        self._rows, vectors = [], []
        for name, parts in fingerprints.items():
            content = Content(name, [Video(entry=Entry(name=name), header=parts[0].header, summary=parts[-1].summary)])
            for keyframe in (keyframe for chunk in self._chunks[name] for keyframe in chunk.keyframes):
                for view in (view for view in keyframe.views if not view.query_only):
                    self._rows.append(Neighbour(0, content, keyframe.time, keyframe.shot, 0, Box.of(view.region)))
                    vectors.append(np.frombuffer(view.vector, "<f2"))
                keyframe.ClearField("views")  # as the index leaves them out of the chunks that it reads
        self._vectors = np.array(vectors, np.float32)

    @contextmanager
    def hiding(self, places: Sequence[Mapping]) -> Iterator[None]:
        """For a while, retrieves nothing within ten seconds of these ranges of videos."""
        vectors, self._vectors = self._vectors, self._vectors.copy()
        for place in places:
            near = Span(place["start"], place["end"]).widened(10)
            self._vectors[[row.content.id == place["video"] and near.holds(row.time) for row in self._rows]] = 0
        yield
        self._vectors = vectors

    def nearest(self, vectors: NDArray[np.float16], count: int, min_cosine: float) -> list[Neighbour]:
        found = []
        for vector, cosines in enumerate(vectors.astype(np.float32) @ self._vectors.T):
            close = np.flatnonzero(cosines >= min_cosine)
            for row in close[np.argsort(-cosines[close])[:count]].tolist():
                found.append(self._rows[row]._replace(vector=vector, cosine=float(cosines[row])))  # noqa: PERF401
        return found

    def read(self, places: Sequence[tuple[Content, Span]], pictures: bool = False) -> Iterator[Reading]:
        return (partial(self._window, content, span) for content, span in places)

    def _window(self, content: Content, span: Span) -> FingerprintWindow | None:
        touching = [chunk for chunk in self._chunks[content.id] if chunk.start < span.end and span.start <= chunk.end]
        return FingerprintWindow.of(touching, content.videos[0].header, span)
