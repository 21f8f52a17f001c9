"""`clipmatch collections` and `drop`."""

from typing import Annotated

import typer

from clipmatch.cli.batch import Batch
from clipmatch.cli.options import Json, Place
from clipmatch.cli.output import complain, print_json
from clipmatch.render.names import counted


def collections(
    patterns: Annotated[
        list[str] | None, typer.Argument(metavar="PATTERN", help="Only these names, such as 'tv-*'.")
    ] = None,
    *,
    as_json: Json = False,
    place: Place,
) -> None:
    """List the library's collections."""
    with place.open() as library:
        names = library.collections(patterns or "*")
    for name in names:
        if as_json:
            print_json({"collection": name})
        else:
            print(name)
    if not names and not as_json:
        complain("no collections.")


def drop(
    names: Annotated[list[str], typer.Argument(metavar="COLLECTION", help="Exact names. The unnamed one is default.")],
    *,
    as_json: Json = False,
    place: Place,
) -> None:
    """Erase whole collections for good, with their labels and annotations. Their files are left alone."""
    with Batch() as batch, place.open() as library:
        for name in names:
            with batch.guard(name):
                videos = library.drop_collection(name)
                if as_json:
                    print_json({"collection": name, "videos": videos})
                else:
                    print(f"Dropped {name}, which held {counted(videos, 'video')}.")
