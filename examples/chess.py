"""A concept language of one's own: index a chess video by what each move is, and ask for ideas that no move names.

python -m examples.chess build/chess
"""

import re
import sys
from pathlib import Path

import cv2
import numpy as np
from tests import footage

import clipmatch
from clipmatch.concepts.records import Annotation

GAME = "e4 e5 f4 exf4 Nf3 d5 exd5 Qxd5 Nc3 Qe6+ Be2 Qg6 Nd5 Qxg2 Nxc7+ Kd8 Nxa8"
MOVE_SECONDS = 2
PIECES = {"K": "king", "Q": "queen", "R": "rook", "B": "bishop", "N": "knight", "O": "castling"}
MARKS = {"x": "capture", "+": "check", "#": "mate", "=": "promotion"}
IDEAS = {
    "king's gambit": "(move1 AND e4) ADJ e5 ADJ (pawn AND f4)",
    "exchange": "capture ADJ capture",
    "knight fork": "(knight AND check) ADJ king ADJ (knight AND capture)",
    "blocked check": "check ADJ (NOT king AND NOT capture AND (white OR black))",
}


def elemental_concepts(number: int, move: str) -> list[str]:
    """Who moved what where, and with what effect, from a move in algebraic notation."""
    mover = [f"move{number // 2 + 1}", "black" if number % 2 else "white", PIECES.get(move[0], "pawn")]
    return mover + re.findall("[a-h][1-8]", move)[-1:] + [name for mark, name in MARKS.items() if mark in move]


def film(path: Path, moves: list[str]) -> Path:
    """Stands in for a recording of the game: it shows each move in turn."""
    frames = np.full((len(moves), 180, 320, 3), 230, np.uint8)
    for frame, move in zip(frames, moves, strict=True):
        cv2.putText(frame, move, (30, 110), cv2.FONT_HERSHEY_SIMPLEX, 2, (0, 0, 0), 4)
    return footage.write(path, frames.repeat(MOVE_SECONDS * 5, axis=0), rate=5)


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    moves = GAME.split()
    with clipmatch.open(folder / "library") as library:
        video = library.add(film(folder / "game.mp4", moves))
        annotations = [
            Annotation(number * MOVE_SECONDS, (number + 1) * MOVE_SECONDS, elemental_concepts(number, move))
            for number, move in enumerate(moves)
        ]
        library.attach(video.name, "moves", annotations)
        for idea, expression in IDEAS.items():
            for found in library.find(expression):
                played = moves[round(found.start / MOVE_SECONDS) : round(found.end / MOVE_SECONDS)]
                print(f"{idea}: {found.start:g}-{found.end:g} s, {' '.join(played)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
