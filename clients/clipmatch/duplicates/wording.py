"""A pair of duplicates, and the facts of each copy, in words."""

from dataclasses import replace

from clipmatch._util.formatting import difference_remarks
from clipmatch.duplicates.choice import is_damaged
from clipmatch.duplicates.records import Duplicate
from clipmatch.records import TimeRange, Video

_HEADINGS = {
    "identical": "identical files",
    "same": "the same footage",
    "version": "the second is another version of the first",
    "contained": "the first is contained in the second",
    "contains": "the first contains the second",
    "repeated": "repeated",
}


def describe(pair: Duplicate) -> list[str]:
    """The verdict, and then how the second video differs from the first."""
    said = pair.differences
    if pair.verdict != "version":  # then what lies outside the two ranges goes without saying
        missing = tuple(gap for gap in said.missing if pair.query_start < gap.start < gap.end < pair.query_end)
        inserted = tuple(gap for gap in said.inserted if pair.start < gap.start < gap.end < pair.end)
        said = replace(said, missing=missing, inserted=inserted)
    heading = "the same sound" if pair.verdict == "same" and said.by_sound else _HEADINGS[pair.verdict]
    said = replace(said, still=said.still and pair.verdict != "same", by_sound=False)
    return [heading, *difference_remarks(said, TimeRange(pair.start, pair.end), "first", "second")]


def facts(video: Video) -> str:
    words = [f"{video.width}x{video.height}"] if video.width else []
    words += [video.codec]
    words += [f"{video.bit_depth}-bit"] if video.bit_depth > 8 else []
    words += [f"HDR ({video.hdr})"] if video.hdr else []
    words += [f"{video.size_bytes / 1e6:.1f} MB"]
    if video.kind != "image" and video.duration:
        words += [f"{video.duration:.1f} s", f"{video.size_bytes * 8 / video.duration / 1000:.0f} kbit/s"]
    if video.frame_rate:
        sound = f"{video.sound_channels}-channel sound" if video.sound_channels > 2 else "sound"
        words += [f"{float(video.frame_rate):.5g} fps", sound if video.has_sound else "no sound"]
    words += ["cut short"] if video.partial else ["damaged"] if is_damaged(video) else []
    words += [f"further {kind} not compared" for kind in unread_kinds(video)]
    return ", ".join(words + ["file missing"] * video.file_missing)


def unread_kinds(video: Video) -> list[str]:
    """Picture, sound or both, if the file holds more of them than the library has seen."""
    kinds = {omission.kind for omission in video.left_out}
    return ["picture"] * bool(kinds & {"program", "picture"}) + ["sound"] * ("sound" in kinds)
