"""`clipmatch backup`."""

import json
from typing import Annotated

import typer

from clipmatch.cli.options import Json, default_library
from clipmatch.cli.output import Table


def backup(
    copy: Annotated[str, typer.Argument(metavar="TARGET", help="A new folder or s3:// URL.")],
    *,
    library: Annotated[
        str | None, typer.Option(metavar="DIR_OR_S3_URL", envvar="CLIPMATCH_LIBRARY", help="The library to copy.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Copy a library, even while it is in use. The copy is a library too: to restore, copy it back."""
    from clipmatch.connecting import hosting, library_location  # loads gRPC, for which `--help` has no use

    copied = hosting("backup")(library_location(library or default_library()), library_location(copy))
    table = Table(videos=8, collection=0)
    for collection, videos in copied.items():
        if as_json:
            print(json.dumps({"collection": collection, "videos": videos}))
        else:
            table.row(videos, collection)
