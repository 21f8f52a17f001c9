"""`clipmatch serve`."""

from dataclasses import replace
from typing import Annotated

import typer

from clipmatch.cli.options import default_library
from clipmatch.cli.output import complain
from clipmatch.errors import InvalidInputError
from clipmatch.server_settings import ServerSettings


def serve(
    services: Annotated[
        list[str] | None,
        typer.Argument(metavar="SERVICE", help="gateway, segmentation, features, index or matching; all if none."),
    ] = None,
    *,
    settings: ServerSettings,
) -> None:
    """Run the services over gRPC, until SIGTERM or Ctrl-C."""
    from clipmatch.connecting import hosting, library_location  # loads gRPC, for which `--help` has no use

    library = library_location(settings.library or default_library())
    try:
        hosting("serve")(services or [], replace(settings, library=library))
    except InvalidInputError as error:
        complain(str(error))
        raise typer.Exit(2) from None
