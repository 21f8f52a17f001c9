"""Results go to standard output, as JSON Lines or as table rows, and everything else to standard error."""

import json
import sys
from collections.abc import Sequence

from clipmatch._util.formatting import printable
from clipmatch._util.warnings import file_warnings
from clipmatch.records import Media, plain

EXIT_FAILED, EXIT_INCOMPLETE = 1, 3
_COLLECTION_WIDTH = 14


def complain(message: str) -> None:
    print(f"clipmatch: {printable(message)}", file=sys.stderr)


def print_json(record: object, **leading: object) -> None:
    print(json.dumps(plain(leading) | plain(record)))


def print_incomplete(causes: Sequence[str], as_json: bool, **subject: str) -> None:
    """Says why results may be missing. With JSON, standard output holds results only, so it goes to standard error."""
    if not as_json:
        for cause in causes:
            print(printable(f"Incomplete: {cause}"))
    elif causes:
        print(json.dumps(subject | {"incomplete": causes}), file=sys.stderr)


def print_damage(name: str, query: Media) -> None:
    """With JSON, tells programs what `warn_of_damage` tells people, since no result holds the query's facts."""
    facts = {"damaged": query.damaged, "partial": query.partial, "left_out": query.left_out}
    if any(facts.values()):
        print(json.dumps({"query": name} | plain(facts)), file=sys.stderr)


class Table:
    """Prints each row as it comes, so the widths are fixed, and only the last column may hold long text."""

    def __init__(self, with_collection: bool = False, /, **widths: int) -> None:
        """A negative width aligns a column to the left. The column for collections comes before the last."""
        *others, last = widths.items()
        self._widths = dict([*others, ("collection", -_COLLECTION_WIDTH), last]) if with_collection else widths
        self._with_collection = with_collection
        self._headed = False

    def row(self, *cells: object, collection: str = "") -> None:
        if self._with_collection:
            cells = (*cells[:-1], collection, cells[-1])
        if not self._headed:
            self._headed = True
            self._print([name.replace("_", " ").upper() for name in self._widths])
        self._print(cells)

    def note(self, text: str) -> None:
        """A line under the last column."""
        self._print([""] * (len(self._widths) - 1) + [f"  {text}"])

    def _print(self, cells: Sequence[object]) -> None:
        columns = zip(map(str, cells), self._widths.values(), strict=True)
        print(printable("  ".join(cell.rjust(width).ljust(-width) for cell, width in columns).rstrip()))


def warn_of_damage(name: str, media: Media) -> None:
    for warning in file_warnings(media):
        complain(f"{name}: warning: {warning}")
