"""Encodes frames as H.264 that any player shows as the source is meant to be shown."""

import struct
from collections.abc import Iterator, Mapping
from contextlib import suppress
from fractions import Fraction

import av
from av.container import OutputContainer
from av.filter import Graph

TICK = Fraction(1, 120_000)  # every standard frame rate, and the millisecond, is a whole number of these

_RGB_MATRIX = 0  # FFmpeg's number for "no matrix"


class PictureWriter:
    """The first frame sets the size. Later ones of another shape are fitted into it."""

    def __init__(
        self, output: OutputContainer, rate: Fraction, options: Mapping[str, str], max_side: int | None
    ) -> None:
        self._output = output
        self._max_side = max_side
        self._stream = output.add_stream("libx264", rate, {"bf": "0", **options})
        self._stream.time_base = self._stream.codec_context.time_base = TICK
        self._stream.codec_context.thread_type = "FRAME"
        self._size: tuple[int, int] | None = None
        self._graph: Graph | None = None
        self._shape: tuple[object, ...] = ()  # of the frames that the graph takes
        self._turns: list[tuple[str, str | None]] = []
        self._durations: dict[int, int] = {}  # by timestamp, for the frames that are on their way

    @property
    def has_started(self) -> bool:
        return bool(self._stream.codec_context.is_open)

    def add(self, frame: av.VideoFrame, time: float, end: float, pixel_aspect: float) -> None:
        frame.pts, frame.time_base = round(time / TICK), TICK
        self._durations[frame.pts] = max(round(end / TICK) - frame.pts, 1)
        shape = frame.width, frame.height, frame.format.name, frame.colorspace, frame.color_range, pixel_aspect
        if not self._graph or shape != self._shape:
            self._filter(None)
            self._graph, self._shape = self._graph_for(frame, pixel_aspect), shape
        self._filter(frame)

    def end_piece(self) -> None:
        self._filter(None)
        self._graph = None

    def finish(self) -> None:
        self._encode(None)

    def _filter(self, frame: av.VideoFrame | None) -> None:
        if not self._graph:
            return
        self._graph.vpush(frame)
        with suppress(av.BlockingIOError, av.EOFError):
            while True:
                self._encode(self._graph.vpull())

    def _encode(self, frame: av.VideoFrame | None) -> None:
        if frame:
            frame.pict_type = av.video.frame.PictureType.NONE  # or each frame of ProRes would be a keyframe
            if not self.has_started:
                context = self._stream.codec_context
                context.width, context.height, context.pix_fmt = frame.width, frame.height, frame.format.name
                context.colorspace, context.color_range = frame.colorspace, frame.color_range
                context.color_primaries, context.color_trc = frame.color_primaries, frame.color_trc
        for packet in self._stream.encode(frame):
            packet.duration = self._durations.pop(packet.pts or 0)
            self._output.mux(packet)

    def _graph_for(self, frame: av.VideoFrame, pixel_aspect: float) -> Graph:
        if not self._size:  # only the first frame need carry the orientation
            self._turns = list(_orientation(frame))
        width, height = frame.width * pixel_aspect, float(frame.height)
        if self._turns and self._turns[0][0] == "transpose":
            width, height = height, width
        if not self._size:
            scale = min((self._max_side or max(width, height)) / max(width, height), 1)
            self._size = _even(width * scale), _even(height * scale)
            width, height = self._size
        scale = min(self._size[0] / width, self._size[1] / height)
        matrix = ":out_color_matrix=bt709" if frame.colorspace == _RGB_MATRIX else ""
        steps = [
            *([("bwdif", "mode=send_frame:deint=interlaced")] if frame.interlaced_frame else []),
            *self._turns,
            ("scale", f"{_even(width * scale)}:{_even(height * scale)}:out_range=tv{matrix}"),
            ("format", "yuv420p"),
            ("pad", f"{self._size[0]}:{self._size[1]}:-1:-1"),
            ("setsar", "1"),
            ("buffersink", None),
        ]
        graph = Graph()
        buffer = graph.add(
            "buffer",
            f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base={TICK}"
            f":colorspace={frame.colorspace}:range={frame.color_range}",
        )
        graph.link_nodes(buffer, *(graph.add(*step) for step in steps)).configure()
        return graph


def _orientation(frame: av.VideoFrame) -> Iterator[tuple[str, str | None]]:
    """The filters that turn and mirror a frame as its display matrix asks."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return
    a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))  # x' = ax + cy, y' = bx + dy
    if abs(b) > abs(a):
        yield "transpose", "cclock_flip"
        a, d = c, b
    if a < 0:
        yield "hflip", None
    if d < 0:
        yield "vflip", None


def _even(size: float) -> int:
    return max(round(size / 2) * 2, 2)
