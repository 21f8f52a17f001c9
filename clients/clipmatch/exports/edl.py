"""CMX 3600 EDL.

OpenTimelineIO's adapter lays the list out. It labels every time at one rate, guesses drop-frame from that rate,
ignores the record start and inverts speeds, so the timecodes, FCM lines and M2 lines are set here.
"""

import re
from collections.abc import Iterator

from clipmatch._util.formatting import printable
from clipmatch._util.timecodes import Clock
from clipmatch.exports.events import CutList, Event, cut_list
from clipmatch.exports.timeline import through, timeline_of
from clipmatch.render.answers import Export

_EVENT = re.compile(r"(\d{3,} .* C +)\S+ \S+ \S+ \S+")
_ANY_RATE = 24  # the adapter knows only standard ones


def write(export: Export) -> str:
    cuts = cut_list(export)
    timeline = timeline_of(cuts)
    for clip, event in zip(timeline.find_clips(), cuts.events, strict=True):
        reel = event.media.reel
        comments = [f"REEL NAME: {printable(reel)}"] if reel and reel != _reel(event) else []
        comments += [f"COMMENT: {event.note}"] if event.note else []
        clip.metadata["cmx_3600"] = {"reel": _reel(event), "comments": comments}
        clip.effects.clear()
    title, _, *lines = through("cmx_3600", timeline, rate=_ANY_RATE, reelname_len=None).split("\n")
    return "\r\n".join([title, _mode(cuts.clock), "", *_relabelled(lines, cuts)])


def _relabelled(lines: list[str], cuts: CutList) -> Iterator[str]:
    events, mode = iter(cuts.events), _mode(cuts.clock)
    for line in lines:
        if not (found := _EVENT.fullmatch(line)):
            yield line
            continue
        event = next(events)
        if _mode(event.clock) != mode:
            yield (mode := _mode(event.clock))
        source = [event.clock.label(frame) for frame in (event.source.start, event.source.stop)]
        record = [cuts.clock.label(frame) for frame in (event.record.start, event.record.stop)]
        yield found[1] + " ".join(source + record)
        if len(event.source) != len(event.record):
            frames_a_second = float(event.speed * event.clock.rate)
            yield f"M2   {_reel(event):8}       {frames_a_second:05.1f}    {source[0].replace(';', ':')}"


def _mode(clock: Clock) -> str:
    return f"FCM: {'DROP' if clock.drop_frame else 'NON-DROP'} FRAME"


def _reel(event: Event) -> str:
    """Whole, but as one word. AX stands for a file that is found by its clip name."""
    return re.sub(r"\s+", "_", printable(event.media.reel.strip())) or "AX"
