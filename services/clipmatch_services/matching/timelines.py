"""Lays a channel's consecutive recordings end to end, so that the matcher sees them as one long video.

`TimelineIndex` stands in for the index service. No stage of matching knows of the seams, so an airing that spans two
files is aligned, assembled and scored as any other occurrence is.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import inf
from typing import cast

from clipmatch.monitoring.records import CHANNEL, MAX_SEAM_SECONDS
from clipmatch.v1 import index_pb2 as pb
from clipmatch.v1.gateway_pb2 import ListVideosRequest
from clipmatch.v1.index_pb2_grpc import IndexServiceStub
from clipmatch.v1.match_pb2 import Match, MatchOptions, ShotPair, SoundChange
from clipmatch.v1.media_pb2 import MEDIA_KIND_SOUND, MEDIA_KIND_VIDEO, Chunk, TimeRange
from clipmatch.v1.video_pb2 import Video

_PAGE_SIZE = 1000
_EDGE = 0.002  # seconds: a time this near a seam lies on it
_DIGITS = 6


@dataclass(frozen=True)
class _Recording:
    """A video, and how much of its timeline comes before it."""

    video: Video
    seconds: float
    frames: int
    shots: int


class _Timeline:
    def __init__(self, videos: Sequence[Video]) -> None:
        self.id = f"timeline:{videos[0].collection}:{videos[0].entry.name}"
        self.whole = Video(entry=videos[0].entry, header=videos[0].header, collection=videos[0].collection)
        self.recordings: list[_Recording] = []
        total = self.whole.summary
        for video in videos:
            self.recordings.append(_Recording(video, total.duration, total.frames, total.shots))
            total.duration += video.summary.duration
            total.frames += video.summary.frames
            total.shots += video.summary.shots

    def between(self, start: float, end: float) -> list[_Recording]:
        """The recordings that a stretch touches: at least one."""
        first, last = (
            bisect_right(self.recordings, time, lo=1, key=lambda each: each.seconds) for time in (start, end)
        )
        return self.recordings[first - 1 : max(first, last)]


class TimelineIndex:
    """The calls that matching makes of the index. Without `join_recordings`, it changes nothing."""

    def __init__(self, index: IndexServiceStub, options: MatchOptions, by_sound: bool = False) -> None:
        self._index = index
        runs = _consecutive(_recordings(index, options, by_sound)) if options.join_recordings else ()
        self._timelines = {timeline.id: timeline for timeline in map(_Timeline, runs)}
        self._places = {
            _key(recording.video): (timeline, recording)
            for timeline in self._timelines.values()
            for recording in timeline.recordings
        }

    @property
    def stub(self) -> IndexServiceStub:
        return cast(IndexServiceStub, self) if self._timelines else self._index

    def FindNeighbours(self, request: pb.FindNeighboursRequest) -> pb.FindNeighboursResponse:  # noqa: N802
        found, joined = self._index.FindNeighbours(request), pb.FindNeighboursResponse()
        targets = self._targets(found.contents, joined.contents.append)
        for row, own in enumerate(found.content):
            for number, seconds, shots in targets[own]:
                joined.query.append(found.query[row])
                joined.content.append(number)
                joined.time.append(found.time[row] + seconds)
                joined.shot.append(found.shot[row] + shots)
                joined.cosine.append(found.cosine[row])
                joined.region.extend(found.region[4 * row : 4 * row + 4])
        return joined

    def FindSounds(self, request: pb.FindSoundsRequest) -> pb.FindSoundsResponse:  # noqa: N802
        found = self._index.FindSounds(request)
        joined = pb.FindSoundsResponse(left_out=found.left_out)
        targets = self._targets(found.contents, joined.contents.append)
        for place in found.places:
            for number, seconds, _ in targets[place.content]:
                joined.places.append(place)
                joined.places[-1].content, joined.places[-1].time = number, place.time + seconds
        return joined

    def ReadChunks(self, request: pb.ReadChunksRequest) -> Iterator[pb.ReadChunksResponse]:  # noqa: N802
        stored = pb.ReadChunksRequest(collection=request.collection, pictures=request.pictures)
        touched: defaultdict[str, dict[float, _Recording]] = defaultdict(dict)
        for wanted in request.ranges:
            if not (timeline := self._timelines.get(wanted.id)):
                stored.ranges.append(wanted)
                continue
            start, end = wanted.range.start, wanted.range.end or inf
            for recording in timeline.between(start, end):
                touched[timeline.id][recording.seconds] = recording
                own = TimeRange(start=start - recording.seconds, end=max(end - recording.seconds, _EDGE))
                stored.ranges.add(id=recording.video.header.content_hash, range=own)
        chunks: defaultdict[str, list[Chunk]] = defaultdict(list)
        for response in self._index.ReadChunks(stored):
            chunks[response.id] += response.chunks
        for content_id in {wanted.id for wanted in request.ranges} - set(touched):
            yield pb.ReadChunksResponse(id=content_id, chunks=chunks[content_id])
        for timeline_id, recordings in touched.items():
            for _, recording in sorted(recordings.items()):
                moved = (_moved(chunk, recording) for chunk in chunks[recording.video.header.content_hash])
                yield pb.ReadChunksResponse(id=timeline_id, chunks=moved)

    def located(self, match: Match) -> Match:
        """Puts a match in a timeline on the clock of the recording in which it begins."""
        if not (place := self._places.get(_key(match.video))):
            return match
        first, *later = place[0].between(match.start + _EDGE, match.end - _EDGE)
        match.video.CopyFrom(first.video)
        match.continued_in.extend(recording.video.entry.name for recording in later)

        def own(time: float) -> float:
            return max(round(time - first.seconds, _DIGITS), 0)

        parts: list[Match | ShotPair | TimeRange | SoundChange] = [match, *match.pairs]
        parts += [*match.differences.inserted, *match.differences.sound_changes]
        for part in parts:
            part.start, part.end = own(part.start), own(part.end)
        for change in match.differences.picture_changes:
            change.time, change.end = own(change.time), own(change.end)
        return match

    def _targets(
        self, contents: Iterable[pb.Content], add: Callable[[pb.Content], None]
    ) -> list[list[tuple[int, float, int]]]:
        """For each content, its holders' numbers, with the seconds and shots before it. Each holder is added once."""
        numbers: dict[str, int] = {}
        targets: list[list[tuple[int, float, int]]] = []
        for content in contents:
            targets.append([])
            for holder, seconds, shots in self._holders(content):
                if holder.id not in numbers:
                    numbers[holder.id] = len(numbers)
                    add(holder)
                targets[-1].append((numbers[holder.id], seconds, shots))
        return targets

    def _holders(self, content: pb.Content) -> Iterator[tuple[pb.Content, float, int]]:
        """Identical files may lie in several timelines, or in none. Each comes with the seconds and shots before it."""
        if alone := [video for video in content.videos if _key(video) not in self._places]:
            yield pb.Content(id=content.id, videos=alone), 0.0, 0
        for timeline, recording in filter(None, (self._places.get(_key(video)) for video in content.videos)):
            yield pb.Content(id=timeline.id, videos=[timeline.whole]), recording.seconds, recording.shots


def _recordings(index: IndexServiceStub, options: MatchOptions, by_sound: bool) -> Iterator[Video]:
    """Those of any time, since an airing may reach out of the period that is searched."""
    kinds = (MEDIA_KIND_VIDEO, MEDIA_KIND_SOUND) if by_sound else (MEDIA_KIND_VIDEO,)
    request = ListVideosRequest(collection=options.collection, filter=options.filter, page_size=_PAGE_SIZE)
    request.filter.ClearField("recorded_after")
    request.filter.ClearField("recorded_before")
    while True:
        page = index.ListVideos(request)
        for video in page.videos:
            is_recording = video.entry.HasField("recorded_at") and video.header.kind in kinds
            if is_recording and video.entry.name != options.query_video:
                yield video
        if not page.next_page_token:
            return
        request.page_token = page.next_page_token


def _consecutive(videos: Iterable[Video]) -> list[list[Video]]:
    """The runs of two or more recordings of a channel, of which each begins as the one before ends."""
    runs: list[list[Video]] = []
    for video in sorted(videos, key=lambda video: (_channel(video), _start(video))):
        if runs and _follows(runs[-1][-1], video):
            runs[-1].append(video)
        else:
            runs.append([video])
    return [run for run in runs if len(run) > 1]


def _follows(earlier: Video, later: Video) -> bool:
    seam = _start(later) - _start(earlier) - earlier.summary.duration
    return _channel(earlier) == _channel(later) and abs(seam) <= MAX_SEAM_SECONDS


def _key(video: Video) -> tuple[str, str]:
    return video.collection, video.entry.name


def _channel(video: Video) -> str:
    return video.entry.labels.get(CHANNEL, "")


def _start(video: Video) -> float:
    return video.entry.recorded_at.ToMicroseconds() / 1e6


def _moved(stored: Chunk, recording: _Recording) -> Chunk:
    chunk = Chunk()
    chunk.CopyFrom(stored)
    chunk.start += recording.seconds
    chunk.end += recording.seconds
    chunk.first_frame += recording.frames
    chunk.frame_times[:] = [time + recording.seconds for time in stored.frame_times]
    for shot in chunk.shots:
        shot.start += recording.seconds
        shot.end += recording.seconds
        shot.first_frame += recording.frames
        shot.last_frame += recording.frames
    for keyframe in chunk.keyframes:
        keyframe.time += recording.seconds
        keyframe.shot += recording.shots
    return chunk
