"""How soon the page shows a large library, and plays far into a recording: python -m benchmarks.page_speed FOLDER TS

It needs Chromium on PATH. FOLDER keeps what is built, for later runs. The library has 10,000 names for made-up
fingerprints.
The recording is the MPEG-TS file TS, repeated for just over two hours, and it too has a made-up fingerprint.
"""

import argparse
import copy
import statistics
import time
from collections.abc import Iterator
from fractions import Fraction
from itertools import cycle
from pathlib import Path

import av
from tests.index.fingerprints import Index, fingerprint
from tests.web.browser import chromium

import clipmatch
from clipmatch._client.origins import LocalFile
from clipmatch.records import ShotPair
from clipmatch.web.playlist import Reel, playlist
from clipmatch.web.server import serving
from clipmatch_services.index.catalogue.catalogue import Change
from clipmatch_services.index.maintenance.upkeep import maintain

VIDEOS, CONTENTS, RUNS, PLAYED_AT = 10_000, 500, 7, 7200

# Each resolves with seconds, by the browser's own clock.
UNTIL = """const until = (check) => new Promise(function look(done) {
    check() ? done(performance.now() / 1000) : requestAnimationFrame(() => look(done)); });"""
OPENED = f"""async () => {{ {UNTIL} return until(() => document.querySelectorAll(".video").length === 48); }}"""
PLAYING = f"""async (playlist) => {{
    {UNTIL}
    const {{ openPlayer }} = await import("./static/player/player.js");
    const began = performance.now() / 1000;
    openPlayer(playlist);
    const moves = (video) =>
        [...Array(video.played.length).keys()].some((n) => video.played.end(n) > video.played.start(n));
    return (await until(() => [...document.querySelectorAll("video")].every(moves))) - began;
}}"""


def repeated(source: Path, seconds: float) -> Iterator[av.Packet]:
    with av.open(source) as container:
        video = container.streams.video[0]
        period = Fraction(video.duration * video.time_base)
    for turn in range(int(seconds / period) + 1):
        with av.open(source) as container:
            for packet in container.demux(video=0, audio=0):
                if packet.size:
                    shift = int(turn * period / packet.time_base)
                    packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                    yield packet


def write_recording(source: Path, path: Path) -> None:
    with av.open(source) as template, av.open(path, "w") as output:
        kinds = {"video": template.streams.video[0], "audio": template.streams.audio[0]}
        streams = {kind: output.add_stream_from_template(stream) for kind, stream in kinds.items()}
        reached = dict.fromkeys(kinds, -1)
        for packet in repeated(source, PLAYED_AT + 60):
            if packet.dts > reached[kind := packet.stream.type]:  # the sound outlasts each turn a little
                reached[kind], packet.stream = packet.dts, streams[kind]
                output.mux(packet)


def build(folder: Path, source: Path) -> None:
    (folder / "library").mkdir(parents=True)
    write_recording(source, folder / "recording.ts")
    index = Index(folder / "library")
    for seed, path in enumerate([source, folder / "recording.ts"], VIDEOS):
        parts = fingerprint(seed, 1)
        with av.open(path) as container:
            video = container.streams.video[0]
            parts[-1].summary.duration = float(video.duration * video.time_base)
        parts[0].header.size_bytes = path.stat().st_size
        index.store(str(path), parts, origin=LocalFile(path).origin)
    for seed in range(CONTENTS):
        index.store(f"/videos/0/clip {seed}.mp4", fingerprint(seed, 1, jpeg_bytes=4000), labels={"shelf": "A"})
    add_copies(index)


def add_copies(index: Index) -> None:
    """Gives the contents further names in one commit, as adding 10,000 videos one by one takes minutes."""
    catalogue, copies = index.collection.catalogue, []
    records = list(catalogue.latest().by_name.values())
    for number, record in zip(range(len(records), VIDEOS), cycle(records)):
        video = copy.deepcopy(record.video)
        video.entry.name = f"/videos/copies/{number // 100}/clip {number}.mp4"
        video.entry.origin = LocalFile(Path(video.entry.name)).origin
        copies.append((video, record.ingest))
    catalogue.change(lambda snapshot: Change(snapshot.metadata, stored=copies))
    maintain(index.collection)


def rest() -> None:
    """Waits until the server has finished what the last run left it."""
    spent = -1.0
    while time.process_time() - spent > 0.02:
        spent = time.process_time()
        time.sleep(0.7)


def report(what: str, runs: list[tuple[float, float]]) -> None:
    for name, seconds in zip(("seconds", "CPU seconds of the server"), zip(*runs, strict=True), strict=True):
        print(
            f"{what}, {name}: first {seconds[0]:.2f}, median {statistics.median(seconds):.2f}, worst {max(seconds):.2f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("source", type=Path)
    arguments = parser.parse_args()
    folder, source = arguments.folder.resolve(), arguments.source.resolve()
    if not folder.exists():
        build(folder, source)
    with chromium() as browser, clipmatch.open(folder / "library") as library:
        page = browser.new_page()
        videos = [library.get(path) for path in (source, folder / "recording.ts")]
        with serving(library) as site:
            opened = []
            for run in range(RUNS):
                spent = time.process_time()
                page.goto(f"{site.url}?run={run}", wait_until="commit")
                opened.append((page.evaluate(OPENED), time.process_time() - spent))
                page.get_by_text(f"{VIDEOS:,} videos").wait_for()
                page.goto(f"{site.url}#search")
                rest()
            report("The library's view", opened)

            query, found = (Reel(each.name, each.kind, {"video": each.name}, each.duration) for each in videos)
            played = []
            for run in range(RUNS):
                start = 3 + 1.32 * run
                pair = ShotPair(start, start + 10, PLAYED_AT + start, PLAYED_AT + start + 10, 1)
                result = argparse.Namespace(start=pair.start, end=pair.end, pairs=[pair])
                spent = time.process_time()
                played.append((page.evaluate(PLAYING, playlist(result, [found], query)), time.process_time() - spent))
                page.keyboard.press("Escape")
                rest()
            report("Both sides playing", played)


if __name__ == "__main__":
    main()
