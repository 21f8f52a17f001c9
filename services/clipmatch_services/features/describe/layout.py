"""Joins pieces of text that lie together in a frame, so that a phrase is found across the rows of a title."""

from collections.abc import Iterator, Sequence

from clipmatch_services.common.pictures import Box

Piece = tuple[Box, str]  # in pixels

MAX_ROWS = 3  # of a caption. A page stays row by row, or each change to it would be stored as a whole new page.
MAX_HEIGHT_RATIO = 2.0
MAX_WORD_GAP, MAX_ROW_GAP = 1.0, 0.5  # in heights of the smaller text


def captions(pieces: Sequence[Piece]) -> Iterator[str]:
    """From the top of the frame down."""
    rows: list[Piece] = []
    for box, text in sorted(pieces, key=lambda piece: piece[0].left):
        at = next((at for at, (row, _) in enumerate(rows) if _continues(row, box)), None)
        if at is None:
            rows.append((box, text.strip()))
        else:
            row, start = rows[at]
            rows[at] = row._replace(right=box.right), f"{start} {text.strip()}"
    blocks: list[list[Piece]] = []
    for piece in sorted(rows, key=lambda piece: piece[0].top):
        if block := next((block for block in blocks if _lies_under(block[-1][0], piece[0])), None):
            block.append(piece)
        else:
            blocks.append([piece])
    for texts in ([text for _, text in block] for block in blocks):
        yield from [" ".join(texts)] if len(texts) <= MAX_ROWS else texts


def _continues(row: Box, box: Box) -> bool:
    height = _common_height(row, box)
    shared = min(row.bottom, box.bottom) - max(row.top, box.top)
    return height > 0 and shared > 2 * height / 3 and abs(box.left - row.right) < MAX_WORD_GAP * height


def _lies_under(row: Box, box: Box) -> bool:
    height = _common_height(row, box)
    return height > 0 and box.top - row.bottom < MAX_ROW_GAP * height and box.left < row.right and row.left < box.right


def _common_height(one: Box, other: Box) -> float:
    """0 if their letters are of quite different sizes."""
    smaller, larger = sorted(box.bottom - box.top for box in (one, other))
    return smaller if larger <= MAX_HEIGHT_RATIO * smaller else 0
