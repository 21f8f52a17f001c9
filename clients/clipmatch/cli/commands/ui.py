"""`clipmatch ui`."""

from typing import Annotated

import typer

from clipmatch.cli.options import Target
from clipmatch.cli.output import complain


def ui(
    *,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port on 127.0.0.1; 0 takes a free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in your browser.")] = True,
    target: Target,
) -> None:
    """Open a page on which to search, play results, count airings and review duplicates. Ctrl-C stops it."""
    import webbrowser

    from clipmatch.web.server import serving  # Flask would slow every other command

    with target.open() as library, serving(library, port) as site:
        next(library.videos(), None)  # a wrong address or token is better told here than on the page
        print(site.url)
        if browser:
            webbrowser.open(site.one_time_url)
        try:
            site.wait()
        finally:
            if folder := site.review.rescue():
                complain(f"your decisions on duplicates had not been saved, and are now in {folder}.")
