"""CMX 3600 EDL.

OpenTimelineIO's adapter labels every time at one rate, guesses drop-frame, ignores the record start and writes no
sound, so the list is written here.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from clipmatch._util.formatting import printable
from clipmatch._util.timecodes import Clock
from clipmatch.errors import InvalidInputError
from clipmatch.exports.events import CutList, Event, cut_list
from clipmatch.render.answers import Export

MAX_EVENTS = 999  # an event's number has three digits
_CHANNELS = {(0,): "V", (0, 1): "B", (0, 1, 2): "AA/V", (1,): "A", (1, 2): "AA"}  # by an event's tracks


def write(export: Export) -> str:
    cuts = cut_list(export)
    if len(cuts.events) > MAX_EVENTS:
        raise InvalidInputError(
            f"An EDL holds at most {MAX_EVENTS} events, and this one needs {len(cuts.events)}. "
            "Write .xml or .otio instead, or choose a part with --start and --end.",
            "TOO_MANY_EVENTS",
        )
    mode = _mode(cuts.clock)
    lines = [f"TITLE: {printable(cuts.title)}", mode, ""]
    for number, event in enumerate(cuts.events, 1):
        if _mode(event.clock) != mode:
            lines.append(mode := _mode(event.clock))
        lines += [*_event_lines(number, event, cuts), ""]
    return "\r\n".join(lines)


def _event_lines(number: int, event: Event, cuts: CutList) -> Iterator[str]:
    reel = _reel(event)
    source = [event.clock.label(frame) for frame in (event.source.start, event.source.stop)]
    record = [cuts.clock.label(frame) for frame in (event.record.start, event.record.stop)]
    yield f"{number:03}  {reel:8} {_CHANNELS[tuple(event.tracks)]:5} C        {' '.join(source + record)}"
    if len(event.source) != len(event.record):
        yield f"M2   {reel:8}       {float(event.speed * event.clock.rate):05.1f}    {source[0].replace(';', ':')}"
    yield f"* FROM CLIP NAME:  {printable(Path(event.video).name)}"
    # Premiere names a clip UNKNOWN if its path comes in a FROM CLIP or FROM FILE comment. It passes over this one.
    yield f"* OTIO REFERENCE FROM: {event.url}"
    if event.media.reel and event.media.reel != reel:
        yield f"* REEL NAME: {printable(event.media.reel)}"
    if event.note:
        yield f"* COMMENT: {event.note}"


def _mode(clock: Clock) -> str:
    return f"FCM: {'DROP' if clock.drop_frame else 'NON-DROP'} FRAME"


def _reel(event: Event) -> str:
    """Whole, but as one word. AX stands for a file that is found by its clip name."""
    return re.sub(r"\s+", "_", printable(event.media.reel.strip())) or "AX"
