"""Results made up to order, for cases that no short clip can produce."""

from dataclasses import replace
from fractions import Fraction

from clipmatch.exports import Answer, render
from clipmatch.records import Differences, Source, Video
from clipmatch.render.answers import Export

NTSC, FILM = Fraction(30000, 1001), Fraction(24000, 1001)


def video(name="/media/tape.mov", rate=25, frames=100_000, timecode="", reel="", kind="video", labels=None, **more):
    rate = rate and Fraction(rate)
    facts = kind, float(frames / (rate or 25)), frames, 1, 0, "", "h264", 1920, 1080, rate, timecode, reel, True
    return replace(Video(*facts, (), False, name, labels or {}, None), **more)


def source(of, frames, edit, at, mirrored=False):
    """`frames` of the video `of`, shown over the frames `at` of `edit`."""
    rate = of.frame_rate or 25
    start, end = float(frames.start / rate), float(frames.stop / rate)
    query_start, query_end = float(at.start / edit.frame_rate), float(at.stop / edit.frame_rate)
    speed = (query_end - query_start) / (end - start)
    differences = Differences((), (), False, speed, mirrored, 0, None, None, 0, "same", False, ())
    return Source(of.name, start, end, query_start, query_end, 0.9, differences, of, frames.start, frames[-1], ())


def written(extension, edit, sources, record_start=None):
    answers = [Answer(edit.name, None, edit, sources)]
    return render(extension, Export(None, Source, answers, record_start)).decode("utf-8-sig")
