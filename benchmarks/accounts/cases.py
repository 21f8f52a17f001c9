"""The changes that are made to an airing, each with its true account."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from random import Random

SECONDS = 8
_SIDE = "min(w\\,h)"
_HLG = "zscale=tin=bt709:min=bt709:pin=bt709:rin=tv:t=arib-std-b67:m=bt2020nc:p=bt2020:npl=203,format=yuv420p10le"
_HLG_TAGS = "-color_primaries", "bt2020", "-colorspace", "bt2020nc", "-color_trc", "arib-std-b67"
_PALETTE = "fps=10,scale=iw/2:-2,split[a][b];[a]palettegen[p];[b][p]paletteuse"


@dataclass(frozen=True)
class Case:
    """FFmpeg's filters for each side, and the remarks that are true of the airing, each with its value."""

    picture: str = "null"
    sound: str = "anull"  # may use `[other]`, which is the sound of another film
    query_picture: str = "null"
    crf: int = 28
    options: tuple[str, ...] = ()
    suffix: str = ".mp4"
    truth: dict[str, object] = field(default_factory=dict)

    @property
    def needs_sound(self) -> bool:
        return self.sound != "anull" or any(remark.startswith("sound") for remark in self.truth)


def _when(rng: Random) -> tuple[str, tuple[float, float]]:
    """A filter's `enable` option for three seconds, and those seconds."""
    start = rng.choice([1, 2, 3, 4, 5])
    return f"enable='gte(t,{start})*lt(t,{start + 3})'", (start, start + 3)


def _other_price(height: float, then: Callable[[Random], Case] = lambda rng: Case()) -> Callable[[Random], Case]:
    def case(rng: Random) -> Case:
        enable, span = _when(rng)
        place = f"x=(w-tw)*{rng.uniform(0.2, 0.8):.2f}:y=(h-th)*{rng.uniform(0.2, 0.8):.2f}"
        new, old = (
            f"drawtext=text={price}:fontsize={_SIDE}*{height}:fontcolor=yellow:borderw=2:{place}:{enable}"
            for price in ("7.45", "9.99")
        )
        rest = then(rng)
        return replace(rest, picture=f"{new},{rest.picture}", query_picture=old, truth=rest.truth | {"picture": span})

    return case


def _blurred_patch(rng: Random) -> Case:
    enable, span = _when(rng)
    patch = "split[a][b];[b]crop=iw/4:ih/2:iw*3/8:ih/4,boxblur=14[patch]"
    return Case(f"{patch};[a][patch]overlay=W*3/8:H/4:{enable}", truth={"picture": span})


def _rough(rng: Random) -> Case:
    return Case("scale=trunc(iw*0.3)*2:-2", "lowpass=3500,volume=0.3", crf=36)


def _high_definition(rng: Random) -> Case:
    return Case("scale=-2:720", crf=27)


def _other_sponsor(rng: Random) -> Case:
    enable, span = _when(rng)
    new, old = (
        f"drawbox=x=iw/4:y=ih/3:w=iw/2:h=ih/3:c={colour}:t=fill:{enable},"
        f"drawtext=text={name}:fontsize=w/10:fontcolor=white:x=(w-tw)/2:y=(h-th)/2:{enable}"
        for name, colour in (("Norvik", "0x205080"), ("Tessel", "0x802050"))
    )
    return Case(new, query_picture=old, truth={"picture": span})


def _banner(height: float) -> Callable[[Random], Case]:
    def case(rng: Random) -> Case:
        enable, span = _when(rng)
        return Case(f"drawbox=y=ih*{0.5 - height / 2}:h=ih*{height}:c=orange:t=fill:{enable}", truth={"picture": span})

    return case


def _captions(rng: Random) -> Case:
    enable, span = _when(rng)
    text = rng.choice(["We should have left at dawn", "Nobody told me about that", "Where did you put the keys"])
    style = f"fontsize=w/{rng.choice([16, 20, 26])}:fontcolor=white:borderw=2:x=(w-tw)/2:y=h*0.9-th"
    return Case(f"drawtext=text={text}:{style}:{enable}", truth={"captions": span})


def _cropped(mirrored: bool) -> Callable[[Random], Case]:
    def case(rng: Random) -> Case:
        side = rng.uniform(0.7, 0.92)
        crop = f"crop=iw*{side}:ih*{side}:(iw-ow)*{rng.random()}:(ih-oh)*{rng.random()},scale=trunc(iw/{side}/2)*2:-2"
        return Case(crop + ",hflip" * mirrored, truth={"crop": side * side} | ({"mirrored": True} if mirrored else {}))

    return case


def _turned(rng: Random) -> Case:
    degrees = rng.choice([-1, 1]) * rng.uniform(2, 6)
    return Case(f"rotate={-degrees}*PI/180", truth={"rotation": degrees})


def _zoomed(rng: Random) -> Case:
    zoom = rng.uniform(0.1, 0.25)
    margin = f"(1-1/(1+{zoom}*in/{25 * SECONDS}))/2"
    corners = ":".join(
        f"x{number}='W*({right}+({1 - 2 * right})*{margin})':y{number}='H*({bottom}+({1 - 2 * bottom})*{margin})'"
        for number, (right, bottom) in enumerate([(0, 0), (1, 0), (0, 1), (1, 1)])
    )
    return Case(f"perspective={corners}:eval=frame", truth={"zoom": zoom})


def _retimed(rng: Random) -> Case:
    speed = rng.choice([0.9, 1.1, 1.25])
    return Case(f"setpts=PTS/{speed},fps=25", f"atempo={speed}", truth={"speed": speed})


def _late_sound(rng: Random) -> Case:
    seconds = rng.uniform(0.08, 0.4)
    return Case(sound=f"adelay={round(1000 * seconds)}", truth={"sound offset": seconds})


def _early_sound(rng: Random) -> Case:
    seconds = rng.uniform(0.08, 0.4)
    return Case(sound=f"atrim=start={seconds:.3f},asetpts=PTS-STARTPTS", truth={"sound offset": -seconds})


def _compressed_sound(rng: Random) -> Case:
    """As a broadcaster evens out the loudness."""
    compressor = f"acompressor=ratio={rng.uniform(3, 10):.1f}:threshold={rng.uniform(0.01, 0.06):.3f}:makeup=4"
    return Case(sound=rng.choice([f"{compressor},alimiter", "dynaudnorm=f=100:g=5"]))


def _shortened(rng: Random) -> Case:
    start = rng.choice([2, 3, 4])
    kept = f"'lt(t,{start})+gte(t,{start + 2})'"
    picture, sound = f"select={kept},setpts=N/25/TB", f"asetnsamples=48,aselect={kept},asetpts=N/SR/TB"
    return Case(picture, sound, truth={"missing": (start, start + 2)})


_COMMENTARY = "loudnorm=I=-20[own];[other]loudnorm=I=-20[voice];[own][voice]amix=duration=first,aformat=r=44100:cl=mono"

CASES: dict[str, Callable[[Random], Case]] = {
    "plain": lambda rng: Case(),
    "rough": _rough,
    "hd": _high_definition,
    "rough query": lambda rng: Case(query_picture="scale=trunc(iw*0.3)*2:-2,fps=15"),
    "other rate": lambda rng: Case(f"fps={rng.choice([15, 24, 30])}"),
    "gif": lambda rng: Case(_PALETTE, suffix=".gif", options=("-an",)),
    "hlg": lambda rng: Case(_HLG, options=_HLG_TAGS),
    "graded": lambda rng: Case(f"eq=gamma={rng.uniform(0.8, 1.3):.2f}:contrast={rng.uniform(0.8, 1.1):.2f}"),
    "letterboxed": lambda rng: Case("pad=iw:ih*4/3:0:(oh-ih)/2", truth={"letterboxed": True}),
    "crop": _cropped(mirrored=False),
    "mirrored crop": _cropped(mirrored=True),
    "turned": _turned,
    "zoomed": _zoomed,
    "retimed": _retimed,
    "shortened": _shortened,
    "grey": lambda rng: Case("hue=s=0", truth={"colour": "lost"}),
    "small price": _other_price(0.1),
    "large price": _other_price(0.36),
    "rough price": _other_price(0.1, _rough),
    "hd price": _other_price(0.1, _high_definition),
    "cropped price": _other_price(0.1, _cropped(mirrored=False)),
    "price at another rate": _other_price(0.1, lambda rng: Case("fps=15")),
    "blurred patch": _blurred_patch,
    "other sponsor": _other_sponsor,
    "banner": _banner(0.25),
    "large banner": _banner(0.5),
    "captions": _captions,
    "compressed sound": _compressed_sound,
    "late sound": _late_sound,
    "early sound": _early_sound,
    "other sound": lambda rng: Case(sound="areverse", truth={"sound replaced": True}),
    "commentary": lambda rng: Case(sound=_COMMENTARY, truth={"sound mixed": True}),
    "muted": lambda rng: Case(sound="volume=0", truth={"sound muted": True}),
}
