"""Reaches a time in a file while decoding as little as possible of what comes before it."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple

import av

from clipmatch._util.timestamps import Clock
from clipmatch.cutting.files import SeekIndex, SeekPoint
from clipmatch.cutting.source import lead_of, packets_of, stamp_of, stamps_in_decoding_order
from clipmatch.media.source import Source

_SEEK_MARGINS = (1.5, 12.0, 120.0)  # seconds; a seek in MPEG-TS lands anywhere, and a keyframe must follow in time
_SAME_DURATION = 0.25  # seconds; a splice moves the clock by more
_MAX_REGULAR_STEP = 0.5  # seconds between two packets
_DECODER_DELAY = 0.5  # seconds by which a frame's time may exceed its packet's, where stamps are in decoding order
_SETTLING_PACKETS = 40  # more than a decoder holds back
_MAX_HELD_PACKETS = 2000
_KEPT_SOUND_PACKETS = 150  # sound is often stored ahead of its picture


class Resume(NamedTuple):
    """Packets were left out. The next of the leading stream is a keyframe with this timestamp."""

    stamp: float


def can_seek(source: Source, origin: float, duration: float | None) -> bool:
    """Whether each frame's time is its timestamp less the first. A seek in a sound is only an estimate."""
    video = source.video
    if not video or not source.is_spliceable:
        return bool(video)
    if duration is None or video.start_time is None or not video.duration or not video.time_base:
        return False
    return abs(float((video.start_time + video.duration) * video.time_base) - origin - duration) < _SAME_DURATION


def seek(source: Source, origin: float, start: float) -> Iterator[av.Packet[Any] | Resume] | None:
    """The packets from a keyframe at or before `start`, or None if no seek finds one."""
    lead = lead_of(source)
    for margin in _SEEK_MARGINS:
        if margin >= start or not lead.time_base:
            break
        try:
            source.container.seek(int((origin + start - margin) / lead.time_base), stream=lead)
        except av.FFmpegError:
            break
        packets, sound = packets_of(source), []
        for packet in packets:
            if packet.stream_index != lead.index:
                sound.append(packet)
            elif (stamp := stamp_of(source, packet)) is None or stamp - origin > _latest_keyframe(source, start):
                break
            elif packet.is_keyframe:
                return chain([Resume(stamp)], sound, [packet], packets)
    return None


def point_before(index: SeekIndex, start: float) -> SeekPoint | None:
    return max((point for point in list(index.values()) if point.time <= start - _SEEK_MARGINS[0]), default=None)


def seek_to_point(source: Source, point: SeekPoint) -> Iterator[av.Packet[Any] | Resume] | None:
    """The packets from that very keyframe, or None if a seek does not find it."""
    with suppress(av.FFmpegError):
        source.container.seek(point.position, unsupported_byte_offset=True)
        packets, lead = packets_of(source), lead_of(source)
        for packet in islice(packets, _KEPT_SOUND_PACKETS):
            if packet.stream_index == lead.index and packet.is_keyframe and stamp_of(source, packet) == point.stamp:
                return chain([Resume(point.stamp), packet], packets)
    return None


def skip_to(
    start: float,
    source: Source,
    clock: Clock,
    packets: Iterable[av.Packet[Any] | Resume],
    on_keyframe: Callable[[float, int], None],
) -> Iterator[av.Packet[Any] | Resume]:
    """Leaves out the groups of pictures that end before `start`.

    The caller decodes what this yields, and keeps `clock`. The file's beginning and each leap of its timestamps are
    yielded, since only the decoder can tell which frames are shown there. `on_keyframe` gets the stamp and the byte
    position of each keyframe from which decoding could resume.
    """
    packets = iter(packets)
    held: list[av.Packet[Any] | Resume] = []
    sound: deque[av.Packet[Any]] = deque(maxlen=_KEPT_SOUND_PACKETS)
    lead, last_step = lead_of(source), None
    regular = -1  # packets since the first keyframe after a leap, or -1 until that keyframe
    for packet in packets:
        if isinstance(packet, Resume):
            yield packet
            held, regular = [packet], _SETTLING_PACKETS
            continue
        if packet.stream_index == lead.index:
            stamp = stamp_of(source, packet)
            step = stamp if packet.dts is None else float(packet.dts * packet.time_base)
            if stamp is None or step is None or (last_step is not None and abs(step - last_step) > _MAX_REGULAR_STEP):
                regular = -1
            if regular >= 0 or packet.is_keyframe:
                regular += 1
            last_step = step
            if stamp is not None and regular > _SETTLING_PACKETS and clock.started and len(held) < _MAX_HELD_PACKETS:
                if stamp - clock.origin > _latest_keyframe(source, start):
                    yield from chain(_released(held, sound), [packet], packets)
                    return
                if packet.is_keyframe:
                    sound.extend(
                        each for each in held if isinstance(each, av.Packet) and each.stream_index != lead.index
                    )
                    held = [Resume(stamp)]
                    if packet.pos is not None:
                        on_keyframe(stamp, packet.pos)
            else:
                yield from _released(held, sound)
        if held:
            held.append(packet)
        else:
            yield packet
    yield from _released(held, sound)


def _released(held: list[av.Packet[Any] | Resume], sound: deque[av.Packet[Any]]) -> list[av.Packet[Any] | Resume]:
    """Empties both. `held` begins with its Resume, which sets the clock for the sound too."""
    packets = [*held[:1], *sound, *held[1:]]
    held.clear()
    sound.clear()
    return packets


def _latest_keyframe(source: Source, start: float) -> float:
    """The latest time from which decoding gives what is shown at `start`. A sound's decoder needs a run-up."""
    return start - _DECODER_DELAY if stamps_in_decoding_order(source) or not source.video else start
