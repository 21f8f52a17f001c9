"""All that leaves a server, field by field. A field that is not named here stays at home."""

import math
from collections.abc import Iterable, Iterator
from pathlib import PureWindowsPath

from clipmatch.errors import InvalidInputError
from clipmatch.looks import MAX_RESULTS
from clipmatch.v1 import media_pb2
from clipmatch.v1.looks_pb2 import LookAlike
from clipmatch.v1.match_pb2 import Match, SoundVerdict
from clipmatch.v1.media_pb2 import Chunk, Header, Keyframe, Part, Summary
from clipmatch.v1.peers_pb2 import Held, PeerAnswer
from clipmatch.v1.video_pb2 import Entry, Video
from clipmatch_services.common.projection import descriptor_version
from clipmatch_services.gateway.federation.settings import NAME

MAX_CLIP_BYTES = 16 << 20


def of_query(parts: Iterable[Part], keyframes: bool) -> list[Part]:
    shown, size = [], 0
    for part in parts:
        if part.HasField("chunk"):
            shown.append(Part(chunk=_chunk(part.chunk, keyframes)))
        elif part.HasField("header"):
            shown.append(Part(header=_header(part.header)))
        else:
            shown.append(Part(summary=_summary(part.summary)))
        if (size := size + shown[-1].ByteSize()) > MAX_CLIP_BYTES:
            raise InvalidInputError(
                "It is too long to send to peers; choose a part with --start and --end.", "TOO_LONG"
            )
    return shown


def sound_of(parts: Iterable[Part]) -> Iterator[Part]:
    """A query as if it were a sound file. A search by sound has no use for its pictures."""
    for part in parts:
        if part.HasField("chunk"):
            yield Part(chunk=Chunk(start=part.chunk.start, end=part.chunk.end, sound_track=part.chunk.sound_track))
        elif part.HasField("header"):
            kind, has_sound = media_pb2.MEDIA_KIND_SOUND, part.header.has_sound
            yield Part(header=Header(kind=kind, has_sound=has_sound, descriptor_version=descriptor_version()))
        else:
            yield Part(summary=Summary(duration=part.summary.duration))


def of_video(video: Video) -> Video:
    header = _header(video.header)
    header.content_hash = video.header.content_hash
    file_name = PureWindowsPath(video.entry.name).name  # which knows both kinds of slash
    return Video(entry=Entry(name=file_name), header=header, summary=_summary(video.summary))


def result_of(held: Held) -> Match | LookAlike:
    return held.match if held.HasField("match") else held.look_alike


def is_well_formed(answer: PeerAnswer, kind: str) -> bool:
    """Whether another server's answer can be ranked and shown. `kind` is the field that its results must have."""

    def fits(held: Held) -> bool:
        result = result_of(held)
        pairs = (value for pair in result.pairs for _, value in pair.ListFields())
        numbers = result.start, result.end, held.match.query_start, held.match.query_end, *pairs
        known = result.video.header.kind in media_pb2.MediaKind.values()
        known &= held.match.differences.sound in SoundVerdict.values()
        plain = not result.video.entry.HasField("recorded_at") and all(map(math.isfinite, numbers))
        return held.WhichOneof("result") == kind and known and plain and 0 <= result.score <= 1 + 1e-6

    return bool(NAME.fullmatch(answer.peer)) and len(answer.results) <= MAX_RESULTS and all(map(fits, answer.results))


def _header(header: Header) -> Header:
    return Header(
        kind=header.kind,
        width=header.width,
        height=header.height,
        frame_rate_numerator=header.frame_rate_numerator,
        frame_rate_denominator=header.frame_rate_denominator,
        has_sound=header.has_sound,
        deblocked=header.deblocked,
        descriptor_version=header.descriptor_version,
    )


def _summary(summary: Summary) -> Summary:
    return Summary(duration=summary.duration, frames=summary.frames, shots=summary.shots)


def _chunk(chunk: Chunk, pictures: bool) -> Chunk:
    return Chunk(
        start=chunk.start,
        end=chunk.end,
        first_frame=chunk.first_frame,
        frame_times=chunk.frame_times,
        motion_track=chunk.motion_track,
        sound_track=chunk.sound_track,
        shots=chunk.shots,
        keyframes=[
            Keyframe(time=key.time, shot=key.shot, views=key.views, jpeg=key.jpeg if pictures else b"")
            for key in chunk.keyframes
        ],
    )
