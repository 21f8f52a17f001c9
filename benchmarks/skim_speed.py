"""CPU time of whole `search --in` and `duplicates --in` commands, beside vPDQ's on the same files. Needs ffmpeg.

python -m benchmarks.skim_speed VIDEO... --spot FILM --folder WORK --peers PYTHON_WITH_VPDQ

Each VIDEO is looped by stream copy, so that together they last `--minutes`. Half a minute of FILM, which must be other
footage, airs once in the first. vPDQ hashes each distinct piece once, and its time counts once for each loop. WORK
keeps the files and vPDQ's times for the next run. Exits 1 if a result is wrong or a target is missed.
"""

import argparse
import json
import resource
import subprocess
import sys
from pathlib import Path

import av

from benchmarks.ingest_speed import facts

SPOT_SECONDS, PAIR_SECONDS = 30, 60
SEARCH_TARGET, DUPLICATES_TARGET = 20, 8
VPDQ = """import sys, time, vpdq
started = time.process_time()
vpdq.computeHash(sys.argv[1], seconds_per_hash=1.0, thread_count=1)
print(time.process_time() - started)"""


def made(path: Path, *arguments: object) -> Path:
    if not path.exists():
        subprocess.run(["ffmpeg", "-v", "error", *map(str, arguments), path], check=True)
    return path


def encoded(path: Path, source: Path, like: Path, seconds: float, keyframe_gap: float, start: float = 0) -> Path:
    with av.open(like) as container:
        video = container.streams.video[0]
        rate, shape = video.guessed_rate, f"scale={video.width}:{video.height},fps={video.guessed_rate}"
    codec = "-c:v", "libx264", "-preset", "superfast", "-g", round(keyframe_gap * rate), "-sc_threshold", 0
    sound = "-c:a", "aac", "-ar", 48000, "-ac", 2  # as in a broadcast; joining two rates would garble the timestamps
    return made(path, "-ss", start, "-i", source, "-t", seconds, "-vf", shape, *codec, "-b:v", "2500k", *sound)


def joined(path: Path, pieces: list[Path]) -> Path:
    if path.exists():
        return path
    listing = path.parent.parent / f"{path.name}.txt"
    listing.write_text("".join(f"file '{piece.resolve()}'\n" for piece in pieces))
    return made(path, "-f", "concat", "-safe", 0, "-i", listing, "-c", "copy")


def hashing_seconds(pieces: list[Path], options: argparse.Namespace) -> float:
    kept = options.folder / "vpdq.json"
    known = json.loads(kept.read_text()) if kept.exists() else {}
    for piece in {piece for piece in pieces if piece.name not in known}:
        seconds = float(subprocess.check_output([options.peers, "-c", VPDQ, piece]).split()[-1])
        known = (json.loads(kept.read_text()) if kept.exists() else {}) | {piece.name: seconds}
        kept.write_text(json.dumps(known))
    return sum(known[piece.name] for piece in pieces)


def run(*arguments: object) -> tuple[float, list[dict]]:
    """The CPU seconds of a command and its workers, and its results."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    lines = subprocess.check_output([sys.executable, "-m", "clipmatch", *map(str, arguments), "--json"]).splitlines()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, list(map(json.loads, lines))


def recordings(
    name: str, videos: list[Path], options: argparse.Namespace, spot: Path
) -> tuple[Path, list[Path], float]:
    """Their folder, their pieces, and when the spot airs in the first."""
    (folder := options.folder / (name if options.minutes == 40 else f"{name}-{options.minutes:g}")).mkdir(exist_ok=True)
    pieces, airs_at = [], 0.0
    for video in videos:
        has_spot = video is videos[0]
        piece = made(options.folder / f"{video.stem}.ts", "-i", video, "-c", "copy") if has_spot else video
        loop = [piece] * round(60 * options.minutes / len(videos) / facts(piece)[0])
        if has_spot:
            airs_at = len(loop) // 2 * facts(piece)[0]
            loop.insert(len(loop) // 2, spot)
        joined(folder / piece.name, loop)
        pieces += loop
    return folder, pieces, airs_at


def report(case: str, ours: float, theirs: float, is_right: bool, target: float = 0) -> bool:
    print(f"| {case} | {ours:.1f} | {theirs:.0f} | {theirs / ours:.1f} | {'yes' if is_right else 'NO'} |", flush=True)
    return is_right and theirs >= target * ours


def search(case: str, videos: list[Path], seconds: int, keyframe_gap: float, options: argparse.Namespace) -> bool:
    work = options.folder
    spot = encoded(work / f"spot-{keyframe_gap:g}.ts", options.spot, videos[0], SPOT_SECONDS, keyframe_gap)
    quick = "-c:v", "libx264", "-preset", "superfast"
    query = made(work / f"query-{seconds}.mp4", "-i", options.spot, "-t", seconds, *quick)
    folder, pieces, airs_at = recordings("+".join(video.stem for video in videos), videos, options, spot)
    cpu, found = run("search", query, "--in", folder)
    is_right = len(found) == 1 and max(abs(found[0]["start"] - airs_at), abs(found[0]["end"] - airs_at - seconds)) < 0.1
    target = SEARCH_TARGET if videos == options.videos and seconds == SPOT_SECONDS else 0
    return report(case, cpu, hashing_seconds(pieces, options), is_right, target)


def duplicates(options: argparse.Namespace) -> bool:
    work, videos = options.folder, options.videos
    spot = encoded(work / "spot-2.ts", options.spot, videos[0], SPOT_SECONDS, 2)
    folder, pieces, _ = recordings("+".join(video.stem for video in videos), videos, options, spot)
    film = encoded(work / "film.mp4", options.spot, videos[0], PAIR_SECONDS, 2, start=SPOT_SECONDS)
    pair = [film, made(work / "trimmed.mkv", "-ss", 2, "-i", film, "-c", "copy")]
    cpu, found = run("duplicates", "--in", folder, "--in", pair[0], "--in", pair[1])
    is_right = [{Path(row["query"]).name, Path(row["video"]).name} for row in found] == [{each.name for each in pair}]
    return report("`duplicates`", cpu, hashing_seconds(pieces + pair, options), is_right, DUPLICATES_TARGET)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("videos", nargs="+", type=Path)
    parser.add_argument("--spot", type=Path, required=True, help="a film of 90 s or more")
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument("--peers", type=Path, required=True, help="a Python that has vpdq")
    parser.add_argument("--minutes", type=float, default=40)
    parser.add_argument("--queries", nargs="*", type=int, default=[30, 15, 5], help="their lengths in seconds")
    parser.add_argument("--gaps", nargs="*", type=float, default=[0.5, 2, 10], help="seconds between keyframes")
    parser.add_argument("--duplicates", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    first = options.videos[0]
    print("| Case | CPU seconds | vPDQ's | Ratio | Right |\n|---|---|---|---|---|")
    met = [search(f"{seconds} s query", options.videos, seconds, 2, options) for seconds in options.queries]
    for gap in options.gaps:
        video = encoded(options.folder / f"keyframes-{gap:g}.ts", first, first, 30, gap)
        met.append(search(f"keyframes {gap:g} s apart", [video], SPOT_SECONDS, gap, options))
    met += [duplicates(options)] if options.duplicates else []
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
