"""What happens to a clip between the archive and the place where it turns up, as ffmpeg filters."""

from collections.abc import Callable
from random import Random

CHANNEL_LOGO = (
    "drawbox=x=566:y=16:w=58:h=30:color=0xC01818@0.8:t=fill,drawtext=text=TV9:x=574:y=22:fontsize=22:fontcolor=white"
)
CAPTIONS = ["WAIT FOR THE END", "BREAKING NEWS TONIGHT", "you will not believe this", "PART 2 OF 5"]


def degraded(rng: Random) -> str:
    width = rng.choice([160, 192, 256])
    return f"scale={width}:-2,fps={rng.choice([10, 12, 15])},noise=alls=12:allf=t"


def colour(rng: Random) -> str:
    return rng.choice(
        [
            "hue=s=0",
            f"hue=h={rng.randint(30, 90)}:s=1.4",
            f"eq=contrast={rng.uniform(1.3, 1.6):.2f}:brightness=0.1:saturation=1.6",
            f"eq=gamma={rng.uniform(0.55, 0.7):.2f}:saturation=0.6",
            "curves=preset=vintage",
        ]
    )


def boxed(rng: Random) -> str:
    return rng.choice(
        [
            "scale=480:270,pad=640:360:80:45",
            "scale=360:202,pad=360:640:0:220:color=white",
            "scale=480:360,pad=640:360:80:0",
            (
                "split[a][b];[a]scale=1138:640,crop=360:640,gblur=sigma=20[blurred];"
                "[b]scale=360:202[sharp];[blurred][sharp]overlay=0:220"
            ),
        ]
    )


def crop(rng: Random) -> str:
    kept = rng.uniform(0.65, 0.85)
    return f"crop=iw*{kept:.2f}:ih*{kept:.2f}:(iw-ow)*{rng.random():.2f}:(ih-oh)*{rng.random():.2f},scale=640:360"


def vertical(rng: Random) -> str:
    return f"crop=202:360:(iw-ow)*{rng.uniform(0.3, 0.7):.2f}:0,scale=360:640"


def mirror(rng: Random) -> str:
    return "hflip"


def overlay(rng: Random) -> str:
    shade = f"0x{rng.randrange(1 << 24):06X}"
    return (
        f"drawbox=x=0:y=ih-64:w=iw:h=64:color={shade}@0.95:t=fill,"
        f"drawtext=text={rng.choice(CAPTIONS)}:x=w-mod(t*120\\,w+tw):y=h-48:fontsize=34:fontcolor=white,"
        f"drawtext=text={rng.choice(CAPTIONS)}:x=(w-tw)/2:y={rng.randint(30, 140)}:fontsize=38:"
        "fontcolor=yellow:borderw=3,"
        f"drawbox=x={rng.choice([12, 528])}:y=12:w=100:h=100:color={shade}:t=fill"
    )


def inset(rng: Random) -> str:
    width = 2 * rng.randint(144, 208)
    return f"scale={width}:-2[inset];[back][inset]overlay=(W-w)*{rng.random():.2f}:(H-h)*{rng.random():.2f}:shortest=1"


def speed(rng: Random) -> str:
    return f"setpts=PTS/{rng.choice([0.75, 0.9, 1.1, 1.25, 1.5])},fps=30"


def camcorded(rng: Random) -> str:
    corners = [(0, 0), (720, 0), (0, 420), (720, 420)]
    moved = ":".join(f"{x + rng.randint(-36, 36)}:{y + rng.randint(-24, 24)}" for x, y in corners)
    return (
        f"pad=720:420:40:30:color=0x181410,perspective={moved}:sense=destination,"
        f"rotate={rng.uniform(-0.04, 0.04):.3f}+0.01*sin(t*2),gblur=sigma=1.6,"
        "eq=gamma=1.25:contrast=1.15:saturation=0.7,vignette,scale=640:360,noise=alls=10:allf=t"
    )


def repost(rng: Random) -> str:
    steps = [mirror(rng)] if rng.random() < 0.5 else []
    return ",".join([*steps, crop(rng), colour(rng), overlay(rng), "scale=426:240"])


EFFECTS: dict[str, Callable[[Random], str]] = {
    effect.__name__: effect
    for effect in (degraded, colour, boxed, crop, vertical, mirror, overlay, inset, speed, camcorded, repost)
}
