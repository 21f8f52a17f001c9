"""Pictures of how a video was divided: keyframes, contact sheets and slices. Each is drawn a page at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from cv2.typing import MatLike

from clipmatch._util.formatting import clock, enum_word
from clipmatch.v1 import media_pb2
from clipmatch.v1.media_pb2 import Illustration
from clipmatch_services.segmentation.decode.pictures import THUMBNAIL, Grey, Picture
from clipmatch_services.segmentation.shots.detector import Boundary

_COLUMNS, _ROWS = 6, 8  # of a contact sheet
_STRIP_FRAMES, _STRIPS = 1200, 4  # of a page of slices
_CAPTION = 20  # pixels high
_GAP = 4
_PAPER, _INK = (24, 24, 24), (235, 235, 235)
_MARKS = {  # blue, green, red
    media_pb2.TRANSITION_CUT: (0, 160, 240),
    media_pb2.TRANSITION_DISSOLVE: (235, 180, 85),
    media_pb2.TRANSITION_FADE: (115, 200, 0),
    media_pb2.TRANSITION_WIPE: (200, 120, 230),
}


@dataclass(frozen=True)
class _Column:
    time: float
    pixels: Grey  # the middle row, the middle column and the diagonal of one frame


class Illustrator:
    def __init__(self) -> None:
        self._columns: list[_Column] = []
        self._drawn_frames = 0
        self._transitions: dict[int, media_pb2.Transition.ValueType] = {}  # by first frame
        self._covers: dict[int, bytes] = {}  # each shot's first keyframe, until the shot ends
        self._keyframes_in_shot = 0
        self._shots = 0
        self._tiles: list[MatLike] = []

    def see(self, picture: Picture) -> None:
        pixels, middle = picture.thumbnail, THUMBNAIL // 2
        self._columns.append(_Column(picture.time, np.stack([pixels[middle], pixels[:, middle], pixels.diagonal()])))

    def draw(self, chunk: media_pb2.Chunk, unfinished: Boundary) -> Iterator[Illustration]:
        """What this chunk completes. `unfinished` is how the shot that outlasts it began."""
        for keyframe in chunk.keyframes:
            self._keyframes_in_shot = self._keyframes_in_shot + 1 if keyframe.shot in self._covers else 1
            self._covers.setdefault(keyframe.shot, keyframe.jpeg)
            name = f"keyframe-{keyframe.shot + 1:04}-{self._keyframes_in_shot}.jpg"
            yield Illustration(name=name, data=keyframe.jpeg)
        for shot in chunk.shots:
            self._transitions[shot.first_frame] = shot.transition
            self._tiles.append(_tile(self._covers.pop(self._shots), self._shots + 1, shot))
            self._shots += 1
            if len(self._tiles) == _COLUMNS * _ROWS:
                yield self._sheet()
        self._transitions[unfinished.frame] = unfinished.transition
        while chunk.first_frame + len(chunk.frame_times) - self._drawn_frames >= _STRIP_FRAMES * _STRIPS:
            yield self._slices()

    def finish(self) -> Iterator[Illustration]:
        if self._tiles:
            yield self._sheet()
        if self._columns:
            yield self._slices()

    def _sheet(self) -> Illustration:
        tiles, self._tiles = self._tiles, []
        page = _stack([np.hstack(tiles[at : at + _COLUMNS]) for at in range(0, len(tiles), _COLUMNS)])
        return _encode(f"sheet-{(self._shots - 1) // (_COLUMNS * _ROWS) + 1:03}.jpg", page)

    def _slices(self) -> Illustration:
        size, first = _STRIP_FRAMES * _STRIPS, self._drawn_frames
        columns, self._columns = self._columns[:size], self._columns[size:]
        self._drawn_frames += len(columns)
        starts = range(0, len(columns), _STRIP_FRAMES)
        strips = [self._strip(columns[at : at + _STRIP_FRAMES], first + at) for at in starts]
        return _encode(f"slices-{first // size + 1:03}.png", _stack([_legend(), *strips]))

    def _strip(self, columns: list[_Column], first_frame: int) -> MatLike:
        """Time runs to the right, a pixel a frame. The marks stay out of the slices, so as not to hide the seams."""
        slices = np.pad(np.stack([column.pixels for column in columns], axis=-1), ((0, 0), (2 * _GAP, 0), (0, 0)))
        strip = cv2.cvtColor(slices.reshape(-1, len(columns)), cv2.COLOR_GRAY2BGR)
        for x in range(len(columns)):
            if colour := _MARKS.get(self._transitions.pop(first_frame + x, media_pb2.TRANSITION_START)):
                strip.reshape(3, -1, len(columns), 3)[:, : 2 * _GAP, max(x - 1, 0) : x + 1] = colour
        ruler = _paper(_CAPTION, len(columns) + 80)
        for x in range(0, len(columns), 200):
            _write(ruler, f"|{clock(columns[x].time)}", x - 1)
        return _stack([strip, ruler])


def _tile(jpeg: bytes, number: int, shot: media_pb2.Shot) -> MatLike:
    picture = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
    assert picture is not None
    caption = _paper(_CAPTION + _GAP, 256 + _GAP)
    transition, motion = media_pb2.Transition.Name(shot.transition), media_pb2.CameraMotion.Name(shot.motion)
    _write(caption, f"{number}  {clock(shot.start)}  {enum_word(transition)}, {enum_word(motion)}", 2)
    return _stack([picture, caption])


def _legend() -> MatLike:
    legend = _paper(_CAPTION + _GAP, 80 * len(_MARKS))
    for index, (transition, colour) in enumerate(_MARKS.items()):
        _write(legend, enum_word(media_pb2.Transition.Name(transition)), 2 + 80 * index, colour)
    return legend


def _paper(height: int, width: int) -> MatLike:
    return np.full((height, width, 3), _PAPER, np.uint8)


def _write(paper: MatLike, text: str, x: int, colour: tuple[int, int, int] = _INK) -> None:
    cv2.putText(paper, text, (x, _CAPTION - 5), cv2.FONT_HERSHEY_SIMPLEX, 0.45, colour, 1, cv2.LINE_AA)


def _stack(parts: list[MatLike]) -> MatLike:
    width = max(part.shape[1] for part in parts)
    return np.vstack([np.hstack([part, _paper(len(part), width - part.shape[1])]) for part in parts])


def _encode(name: str, page: MatLike) -> Illustration:
    return Illustration(name=name, data=cv2.imencode(name[-4:], page)[1].tobytes())
