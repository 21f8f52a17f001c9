"""SRT, WebVTT and ASS text as cues, read by pysubs2."""

import io
import re
from collections.abc import Sequence

from pysubs2 import SSAFile
from pysubs2.exceptions import Pysubs2Error
from pysubs2.formats.subrip import SubripFormat

from clipmatch._util.text_files import refusal
from clipmatch.concepts.times import seconds

Cue = tuple[float, float, str]

_TIME = r"\d{1,4}:\d\d?(?::\d\d?(?:[.,:]\d+)?|[.,]\d+)"
_ARROW = r" *(?:-+ *>|[\u2013\u2014]+>|\u2192) *"
_MEANT_AS_TIMES = re.compile(rf"-?{_TIME}{_ARROW}|-?\d[\d:.,]* *-->")
_NOT_A_CUE = re.compile(r"(NOTE|STYLE|REGION)(\s|$)")
_END_OF_BLOCK = "\0"  # no text file that is read holds one


class _AsTyped(SubripFormat):
    """pysubs2 takes any line with two times for a cue's. This wants an arrow, and allows looser times."""

    TIMESTAMP = re.compile(rf"^({_TIME})(?={_ARROW}{_TIME})|(?<=\d){_ARROW}({_TIME})")

    @staticmethod
    def timestamp_to_ms(groups: Sequence[str]) -> int:
        return round(1000 * seconds(re.sub(r"(:\d+:\d+):(\d{3})$", r"\1.\2", "".join(groups))))


def read_cues(text: str) -> list[Cue]:
    if re.search(r"^\[Events\]", text, re.MULTILINE | re.IGNORECASE):
        return _substation_cues(text)
    lines = [" ".join(line.split()) or line[:1] for line in text.split("\n")]
    for number, line in enumerate(lines, 1):
        # pysubs2 would take such a line for more words of the cue before it.
        if _MEANT_AS_TIMES.match(line) and len(_AsTyped.TIMESTAMP.findall(line)) != 2:
            raise refusal(f"line {number}: write its times as 00:00:01,000 --> 00:00:04,000")
    text = "\n".join(lines)
    # The marks keep pysubs2 from dropping a last line that is a number, and show where WebVTT's comments begin.
    if text.lstrip().startswith("WEBVTT"):
        marked = re.sub(r"\n\n+|\Z", f"\n{_END_OF_BLOCK}\n", text)
        return [(start, end, _without_comments(said)) for start, end, said in _subrip_cues(marked)]
    cues = _subrip_cues(text + "\n" + _END_OF_BLOCK)
    if not cues and text.strip():
        raise refusal("it has no line of times, such as 00:00:01,000 --> 00:00:04,000")
    return [(start, end, said.removesuffix(_END_OF_BLOCK).strip()) for start, end, said in cues]


def _subrip_cues(text: str) -> list[Cue]:
    events = SSAFile()
    _AsTyped.from_file(events, io.StringIO(text), "srt", keep_html_tags=True)
    return [(event.start / 1000, event.end / 1000, event.text.replace("\\N", "\n")) for event in events]


def _without_comments(said: str) -> str:
    """What stands between two lines of times: the cue's text, any comments, and the next cue's name."""
    first, *blocks = (block.strip() for block in said.split(_END_OF_BLOCK))
    return "\n".join([first, *(block for block in blocks[:-1] if not _NOT_A_CUE.match(block))]).strip()


def _substation_cues(text: str) -> list[Cue]:
    try:
        events = SSAFile.from_string(text, "ass")
    except (Pysubs2Error, ValueError) as error:
        raise refusal(f"it is not a valid ASS or SSA file ({error})") from None
    return [(event.start / 1000, event.end / 1000, event.plaintext) for event in events if event.is_text]
