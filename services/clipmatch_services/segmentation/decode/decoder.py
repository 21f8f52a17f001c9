"""Decodes a source into small pictures and blocks of sound on one clock, stepping over damage."""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import Any, cast

import av

from clipmatch._util.timestamps import Clock, WildStampFilter
from clipmatch.media.file import MediaFile
from clipmatch.media.source import Source
from clipmatch.media.subtitles import Subtitles
from clipmatch.records import Omission
from clipmatch.v1.media_pb2 import Cue, Header, Summary, TimeRange
from clipmatch.v1.skim_pb2 import Excerpt
from clipmatch_services.segmentation.decode.audio import Mixer, Sound
from clipmatch_services.segmentation.decode.damage import Damage, PacketTrail
from clipmatch_services.segmentation.decode.downscale import Shrinker
from clipmatch_services.segmentation.decode.parallel import Decoded, Fault, Frame, Read, Skip, decode_frames
from clipmatch_services.segmentation.decode.pictures import FINGERPRINT_DETAIL, Detail, Display, Picture, Skipped
from clipmatch_services.segmentation.decode.seek import seek
from clipmatch_services.segmentation.decode.skipping import Skipper, not_skimmable, with_samples
from clipmatch_services.segmentation.decode.transparency import BLACK, WHITE
from clipmatch_services.segmentation.limits import Limits

_STAMPED_IN_DECODING_ORDER = ("avi", "asf")
_SHOWN_ON_A_PAGE = ("gif", "apng")  # and so, like images, on white
_SPARSE_SECONDS_A_FRAME, _MIN_SPARSE_SECONDS = 10.0, 3600.0
_MAX_BROADCAST_PAUSE = 0.5  # seconds
_EARLY_SOUND_FRAMES = 500  # kept while waiting for the first picture, which sets the clock
_MAX_DEBLOCKED_PIXELS = 1024 * 576
_MAX_FAILED_READS = 1000  # in a row


class Decoder:
    """Iterate once. `display` is known from the first picture on; `end`, `damage` and the summary after the last.

    With the `file` that `source` is the first of, it goes on through the file's later sources.
    """

    def __init__(
        self,
        source: Source,
        limits: Limits,
        shots_only: bool = False,
        cores: int = 1,
        file: MediaFile | None = None,
        detail: Detail = FINGERPRINT_DETAIL,
    ) -> None:
        self._detail = detail
        self._cores = cores
        self._file = file
        self._limits = limits
        self._shots_only = shots_only
        self._clock = Clock(source.is_spliceable)
        self._mixer = Mixer(detail.sample_rate)
        self._early_sound: deque[av.AudioFrame] = deque(maxlen=_EARLY_SOUND_FRAMES)
        self._subtitles = Subtitles(source.container)
        self._placed = 0
        self._lost_sound_seconds = 0.0
        self._is_measured = False
        self._is_partial = False
        self._left_out: list[Omission] = []
        self._skipper: Skipper | None = None
        self.display: Display | None = None
        self.damage = Damage()
        self._begin(source)
        self._header = _header_of(source, file.program if file else 0)
        if source.claimed_duration > limits.seconds:
            self._check_whole_duration()

    def _begin(self, source: Source) -> None:
        if source.video:
            self._limits.check_picture(source.video.codec_context.width, source.video.codec_context.height)
        self._source = source
        self._is_at_seam = self._clock.started
        self._trail = PacketTrail(source)
        self._period = float(1 / source.frame_rate)
        self._use_dts = source.format in _STAMPED_IN_DECODING_ORDER
        self._video_tick = float(source.video.time_base or 0) if source.video else 0.0
        self._audio_tick = float(source.audio.time_base or 0) if source.audio else 0.0
        self._unread: Iterator[Read] = self._reads()

    def header(self) -> Header:
        """What the container and the first picture say, less the kind and the size of the picture."""
        if self.display:
            self._header.bit_depth, self._header.hdr = self.display.bit_depth, self.display.hdr
        return self._header

    def summary(self) -> Summary:
        """The damage, and whether the file is cut short."""
        damaged = [TimeRange(start=start, end=end) for start, end in self.damage.stretches]
        return Summary(damaged=damaged, partial=self._is_partial)

    def left_out(self) -> list[Omission]:
        left_out = [*(self._file.left_out() if self._file else ()), *self._left_out]
        if self._lost_sound_seconds > _MAX_BROADCAST_PAUSE:
            left_out.append(Omission("sound", f"{self._lost_sound_seconds:.1f} s of its sound could not be decoded"))
        return left_out

    def pass_over(self, seconds: float) -> int:
        """Before iterating: leaves out up to that much of the beginning, and returns how many frames it held."""
        passed, self._unread = seek(self._source, self._unread, seconds)
        if passed.frames:
            self._clock.resume(passed.first, passed.last)
            self._trail.note_frame(passed.first, passed.last)
        return passed.frames

    @property
    def end(self) -> float:
        return round(self._clock.end, 9)

    def cues(self, before: float) -> Iterator[Cue]:
        """The subtitles that start before a time, each once."""
        return self._subtitles.take(self._clock.origin, before)

    def __iter__(self) -> Generator[Picture | Sound]:
        """Close it before the source, if it is left unfinished."""
        return cast("Generator[Picture | Sound]", self._items())

    def skim(self, excerpt: Excerpt) -> Generator[Picture | Sound | Skipped]:
        """In place of iterating: decodes no more than the excerpt needs."""
        self._skipper = Skipper(excerpt, self._source)
        return self._items()

    def _items(self) -> Generator[Picture | Sound | Skipped]:
        yield from self._decode_source()
        if self._file and not (self._skipper and self._skipper.is_finished):
            with closing(self._file.later_sources()) as sources:
                for source in sources:
                    self._begin(source)
                    yield from self._decode_source()
        yield from self._mixer.flush()
        self.damage.close(self.end)

    def _decode_source(self) -> Iterator[Picture | Sound | Skipped]:
        video = self._source.video
        is_still = self._source.is_still
        with closing(self._decoded()) as items:
            for item in _without_wild_stamps(items, self._video_tick):
                if isinstance(item, Frame):
                    yield self._picture(item)
                    if is_still:  # what follows is a preview or a gain map
                        return
                elif isinstance(item, Skip):
                    yield from self._mixer.flush()
                    yield self._skipped(item)
                    self._mixer = Mixer(self._detail.sample_rate)
                    self._mixer.expected = self._clock.end
                elif isinstance(item, Fault):
                    self._note_fault()
                else:
                    self._decode_sound(item)
                while self._early_sound and (self._clock.started or not video):
                    yield from self._sound(self._early_sound.popleft())
        self._is_partial = self._trail.is_cut_short()
        left_out = list(self._trail.left_out(self.end))
        if (skipper := self._skipper) and skipper.has_left_sound:
            left_out = [each for each in left_out if each.kind != "sound"]
            if skipper.sample_gap and any(each.kind == "data" for each in left_out):
                raise not_skimmable("some of it gave no packets, and may be sound")
        self._left_out += left_out

    def _decoded(self) -> Generator[Decoded]:
        if not self._source.video:
            yield from self._unread
            return
        # The header speaks for the whole file, also if its pictures grow later.
        skipped = "noref" if self._header.deblocked or _is_worth_deblocking(self._source.video) else "all"
        options = {"skip_loop_filter": skipped, "flags2": "+fast", "max_pixels": str(self._limits.pixels)}
        background = WHITE if self._source.is_still or self._source.format in _SHOWN_ON_A_PAGE else BLACK
        new_shrinker = partial(Shrinker, not self._shots_only, background, self._detail.side)
        reads = self._skipper.reads(self._source, self._unread) if self._skipper else self._unread
        cores = 1 if self._source.is_still else self._cores
        with closing(decode_frames(self._source.video, reads, options, new_shrinker, cores)) as decoded:
            yield from with_samples(decoded) if self._skipper else decoded

    def _reads(self) -> Generator[Read]:
        """Every packet of the wanted streams that can be read."""
        video, audio = self._source.video, self._source.audio
        wanted = {stream.index for stream in (video, None if self._shots_only and video else audio) if stream}
        failures = 0
        while failures < _MAX_FAILED_READS:
            try:
                for packet in self._source.container.demux():
                    if packet.size:
                        failures = 0
                        self._trail.add(packet)
                        if packet.stream_index in wanted:
                            yield packet
                        elif packet.stream_index in self._subtitles.tracks:
                            self._subtitles.add(packet)
                return
            except IndexError:  # PyAV's, as it ends, for a stream that appeared after the file was opened
                return
            except av.FFmpegError:
                failures += 1
                yield Fault()

    def _decode_sound(self, packet: av.Packet[Any]) -> None:
        try:
            self._early_sound.extend(packet.decode())
        except av.FFmpegError:
            if self._source.video:  # beside pictures, it leaves a silence
                self._lost_sound_seconds += (packet.duration or 0) * self._audio_tick
            else:
                self._note_fault()

    def _note_fault(self) -> None:
        if self._clock.started:  # a recording may begin between two keyframes, and that is no damage
            self.damage.open(self._clock.latest)

    def _picture(self, frame: Frame) -> Picture:
        self.display = self.display or frame.display
        assert self.display
        stamp = frame.dts if self._use_dts else frame.pts
        duration = frame.duration * self._video_tick or self._period
        time = self._place(None if stamp is None else stamp * self._video_tick, duration)
        self._trail.note_frame(self._clock.origin + time, self._clock.origin + self._clock.end)
        if frame.is_corrupt:
            self.damage.open(time)
        elif frame.is_key:  # until one, frames are predicted from what was lost
            self.damage.close(time)
        return frame.shrunk.show(time, self.display)

    def _skipped(self, skip: Skip) -> Skipped:
        assert self._skipper
        tick, stamps = self._video_tick, skip.stamps
        if stamps:
            duration = skip.last_duration * tick or self._period
            self._placed += len(stamps) - 1
            start = self._place(stamps[0] * tick, duration)
            self.damage.close(start)
            if len(stamps) > 1:
                self._clock.place(stamps[-1] * tick, duration)
            self._skipper.check_skipped(start, self._clock.end)
            self._trail.note_frame(self._clock.origin + start, self._clock.origin + self._clock.end)
        samples = []
        for stamp, frame in zip(skip.samples, skip.frames, strict=True):
            self.display = self.display or frame.display
            assert self.display
            samples.append(frame.shrunk.show(round(stamp * tick - self._clock.origin, 9), self.display))
        return Skipped(stamps, tick, self._clock.origin, samples)

    def _sound(self, frame: av.AudioFrame) -> list[Sound]:
        stamp = None if frame.pts is None else frame.pts * self._audio_tick
        if self._source.video:
            return self._mixer.add(frame, self._clock.follow(stamp, self._mixer.expected))
        time = self._place(stamp, frame.samples / frame.sample_rate)
        self.damage.close(time)
        return self._mixer.add(frame, time)

    def _place(self, stamp: float | None, duration: float) -> float:
        due = self._clock.end
        time = self._clock.place(stamp, duration)
        self._limits.check_duration(self._clock.end)
        self._placed += 1
        if time > max(_MIN_SPARSE_SECONDS, _SPARSE_SECONDS_A_FRAME * self._placed):
            self._check_whole_duration()  # empty days cost far more to fingerprint than their few packets to read
        gap = time - due
        is_dropout = gap > max(4 * duration, _MAX_BROADCAST_PAUSE) and self._source.is_spliceable
        is_lost_at_seam, self._is_at_seam = self._is_at_seam and gap > 2 * duration, False
        if is_dropout or is_lost_at_seam or (gap > duration / 2 and self._trail.skipped_bytes_near(stamp)):
            self.damage.open(due)
        return time

    def _check_whole_duration(self) -> None:
        if self._file and not self._is_measured:
            self._is_measured = True
            self._limits.check_duration(self._file.measured_duration())


def _header_of(source: Source, program: int) -> Header:
    stream = source.video or source.audio
    assert stream
    header = Header(
        codec=stream.codec_context.codec.canonical_name,
        start_timecode=source.tag("timecode"),
        reel=source.tag("reel_name"),
        has_sound=bool(source.audio),
        sound_channels=source.audio.codec_context.channels if source.audio else 0,
        claimed_duration=source.claimed_duration,
        program=program,
    )
    if source.video:
        header.pixel_aspect = float(source.video.sample_aspect_ratio or 1)
        header.deblocked = _is_worth_deblocking(source.video)
        header.frame_rate_numerator, header.frame_rate_denominator = source.frame_rate.as_integer_ratio()
    return header


def _is_worth_deblocking(video: av.VideoStream) -> bool:
    """The filter takes a quarter of the time. Without it, errors build up from one reference frame to the next.

    That makes blotches of 30 grey levels in a small, rough copy, where the filter costs little.
    """
    return video.width * video.height <= _MAX_DEBLOCKED_PIXELS


def _without_wild_stamps(items: Iterable[Decoded], tick: float) -> Iterator[Decoded]:
    stamps: WildStampFilter[Frame] = WildStampFilter()
    for item in items:
        if isinstance(item, Skip):  # no leap, and the frame that waits comes before it
            yield from (frame for frame, _ in stamps.flush())
            stamps = WildStampFilter()
        if not isinstance(item, Frame):
            yield item
            continue
        for frame, is_wild in stamps.push(item, None if item.pts is None else item.pts * tick):
            yield frame._replace(pts=None, dts=None) if is_wild else frame
    yield from (frame for frame, _ in stamps.flush())
