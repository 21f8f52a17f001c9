"""Edits beyond the main trial's: turns, other frame rates, the extremes of speed, and mixtures."""

from collections.abc import Callable
from random import Random

from benchmarks.trial import effects


def turned(rng: Random) -> str:
    return rng.choice(["transpose=1", "transpose=2", "hflip,vflip", "transpose=0"])


def frame_rate(rng: Random) -> str:
    return rng.choice(["fps=24000/1001", "fps=30000/1001", "fps=50", "framerate=fps=60"])


def half_or_double(rng: Random) -> str:
    return f"setpts=PTS/{rng.choice([0.5, 2.0])},fps=25"


def mirrored_inset(rng: Random) -> str:
    return f"hflip,{effects.inset(rng)}"


def story(rng: Random) -> str:
    """As posted from a phone."""
    return f"{effects.vertical(rng)},hflip,{effects.colour(rng)},scale=270:480,fps=30"


def pillarboxed_upright(rng: Random) -> str:
    return f"{effects.vertical(rng)},scale=202:360,pad=640:360:219:0"


def hurried_crop(rng: Random) -> str:
    return f"{effects.crop(rng)},setpts=PTS/{rng.choice([1.04, 1.2])},fps=25"


MORE_EFFECTS: dict[str, Callable[[Random], str]] = {
    effect.__name__: effect
    for effect in (turned, frame_rate, half_or_double, mirrored_inset, story, pillarboxed_upright, hurried_crop)
}
