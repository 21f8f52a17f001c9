"""The shots and keyframes of a stretch of a video, for people to look at."""

import math
from collections.abc import Iterable, Iterator

from clipmatch.v1.match_pb2 import MatchReport
from clipmatch.v1.media_pb2 import Part, Shot, TimeRange, Upload
from clipmatch.v1.segmentation_pb2 import SegmentOptions
from clipmatch.v1.storyboard_pb2 import ReadStoryboardResponse, StoryboardOptions
from clipmatch_services.gateway.fingerprints import Fingerprints


def storyboard(
    fingerprints: Fingerprints, options: StoryboardOptions, upload: Iterable[Upload]
) -> Iterator[ReadStoryboardResponse]:
    from clipmatch_services.common.tracks import MAX_KEYFRAME_GAP_SECONDS  # loads NumPy, so not at the start

    margin = MAX_KEYFRAME_GAP_SECONDS  # so that the shortest stretch has a keyframe nearby
    start, end = options.range.start, options.range.end or math.inf
    near = TimeRange(start=max(start - margin, 0), end=options.range.end and end + margin)
    # A file is decoded to its end, as a shot that outlasts the stretch is known only once it is over.
    parts = fingerprints.of_query(options, upload, near, decoding=SegmentOptions(range=TimeRange(start=near.start)))
    report, read_until, shots_until = MatchReport(), 0.0, 0.0
    for part in parts:
        report.query_header.MergeFrom(part.header)
        report.query_summary.MergeFrom(part.summary)
        read_until = part.chunk.end or read_until
        for keyframe in part.chunk.keyframes:
            if near.start <= keyframe.time < end + margin:
                yield ReadStoryboardResponse(keyframe=keyframe)
        for shot in part.chunk.shots:
            shots_until = shot.end
            if shot.end > start and shot.start < end:
                yield ReadStoryboardResponse(shot=shot)
    if options.query_video and shots_until < end and 0 < read_until < report.query_summary.duration:
        rest = fingerprints.stored(options.collection, options.query_video, TimeRange(start=read_until), pictures=False)
        if last := _first_shot(rest):
            yield ReadStoryboardResponse(shot=last)
    yield ReadStoryboardResponse(report=report)


def _first_shot(parts: Iterable[Part]) -> Shot | None:
    return next((shot for part in parts for shot in part.chunk.shots), None)
