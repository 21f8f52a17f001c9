"""Reads the text subtitles inside a file, near one range."""

from contextlib import suppress

import av

from clipmatch.concepts.records import Annotation
from clipmatch.cutting.files import File
from clipmatch.cutting.source import lead_of, open_media
from clipmatch.media.subtitles import Subtitles

_MAX_CUE_SECONDS = 10  # reading begins this long before the range, and goes no further than this into it
_MAX_LAG_SECONDS = 2  # by which a subtitle may be stored after its picture


def cues_between(file: File, start: float, end: float) -> list[Annotation]:
    end = min(end, start + _MAX_CUE_SECONDS)
    with open_media(file) as media:
        container, lead = media.first.container, lead_of(media.first)
        subtitles, origin = Subtitles(container), float((lead.start_time or 0) * (lead.time_base or 0))
        if not subtitles.tracks:
            return []
        with suppress(av.FFmpegError):
            container.seek(int((origin + max(start - _MAX_CUE_SECONDS, 0)) * av.time_base))
            for packet in container.demux():
                if packet.stream_index in subtitles.tracks:
                    subtitles.add(packet)
                elif packet.pts is not None and packet.pts * packet.time_base > origin + end + _MAX_LAG_SECONDS:
                    break
        return [Annotation(cue.start, cue.end, said=cue.text) for cue in subtitles.take(origin, end)]
