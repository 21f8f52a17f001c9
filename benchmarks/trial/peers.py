"""What a user could assemble instead: per-frame signatures, aligned by a temporal network.

`vpdq` is Meta's video hash (pip install vpdq; needs the libav*-dev packages). It gives no times of
its own, so the alignment here is a courtesy. `dinov2` is the usual research baseline
(pip install torch transformers av). Prints JSON Lines for score.py, and CPU times on stderr.
"""

import argparse
import json
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]
NEIGHBOURS, MAX_STEP = 3, 6  # with the floors in main(), the best of a grid search on the seed-1 trial


def vpdq_signer() -> Callable[[Path], Vectors]:
    import vpdq

    def sign(path: Path) -> Vectors:
        hashes = vpdq.computeHash(str(path), seconds_per_hash=1.0, thread_count=1)
        bits = np.array([np.unpackbits(np.frombuffer(bytes.fromhex(h.hex), np.uint8)) for h in hashes])
        usable = np.array([h.quality >= 50 for h in hashes])
        return ((bits * 2.0 - 1) / 16 * usable[:, None]).astype(np.float32)

    return sign


def dinov2_signer() -> Callable[[Path], Vectors]:
    import av
    import torch
    from transformers import AutoModel

    torch.set_num_threads(1)
    model = AutoModel.from_pretrained("facebook/dinov2-small").eval()

    def sign(path: Path) -> Vectors:
        frames = []
        with av.open(str(path)) as container:
            for frame in container.decode(video=0):
                if frame.time >= len(frames):
                    frames.append(frame.to_ndarray(width=224, height=224, format="rgb24"))
        pixels = (np.stack(frames) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        with torch.inference_mode():
            batches = torch.from_numpy(pixels).float().permute(0, 3, 1, 2).split(16)
            vectors = torch.cat([model(batch).pooler_output for batch in batches])
        return np.asarray(torch.nn.functional.normalize(vectors), np.float32)

    return sign


def signatures(folder: Path, sign: Callable[[Path], Vectors], cache: Path) -> dict[str, Vectors]:
    if not cache.exists():
        began = time.process_time()
        found = {path.name: sign(path) for path in sorted(folder.glob("*.mp4"))}
        seconds = sum(map(len, found.values()))
        print(f"{folder.name}: {seconds} s of video in {time.process_time() - began:.1f} CPU s", file=sys.stderr)
        np.savez(cache, **found)
    return dict(np.load(cache))


def paths(weights: Vectors) -> Iterator[tuple[int, int, float]]:
    """Heaviest chains of matches that advance in both videos, best first, over disjoint ranges."""
    rows, columns = np.nonzero(weights > 0)
    while len(rows):
        totals, firsts = weights[rows, columns].copy(), columns.copy()
        for i in range(len(rows)):
            down, across = rows[i] - rows[:i], columns[i] - columns[:i]
            before = np.flatnonzero((down > 0) & (down <= MAX_STEP) & (across > 0) & (across <= MAX_STEP))
            if len(before):
                best = before[totals[before].argmax()]
                totals[i], firsts[i] = totals[i] + totals[best], firsts[best]
        last = totals.argmax()
        yield int(firsts[last]), int(columns[last]) + 1, float(totals[last])
        outside = (columns < firsts[last]) | (columns > columns[last])
        rows, columns = rows[outside], columns[outside]


def search(query: Vectors, library: dict[str, Vectors], floor: float) -> Iterator[dict[str, object]]:
    similarity = query @ np.vstack(list(library.values())).T
    nearest = similarity >= np.sort(similarity, axis=1)[:, -NEIGHBOURS, None]
    weights = (similarity - floor) * nearest
    edges = np.cumsum([len(vectors) for vectors in library.values()])[:-1]
    for video, part in zip(library, np.split(weights, edges, axis=1), strict=False):
        for start, end, total in paths(part):
            yield {"video": video, "start": start, "end": end, "score": total / len(query) ** 0.5}


def main() -> None:
    peers = {"vpdq": (vpdq_signer, 0.15), "dinov2": (dinov2_signer, 0.3)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=peers)
    parser.add_argument("trial", type=Path)
    args = parser.parse_args()
    signer, floor = peers[args.peer]
    sign = signer()
    library, queries = (
        signatures(args.trial / part, sign, args.trial / f"{args.peer}-{part}.npz") for part in ("library", "queries")
    )
    for name, query in queries.items():
        for hit in search(query, library, floor):
            print(json.dumps({"query": name, **hit}))


if __name__ == "__main__":
    main()
