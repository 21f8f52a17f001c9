"""`clipmatch ui`."""

from typing import Annotated

import typer

from clipmatch.cli.options import Target


def ui(
    *,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port on 127.0.0.1; 0 takes a free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in your browser.")] = True,
    target: Target,
) -> None:
    """Open a page on which to drop a clip, see its matches, and browse the library. Ctrl-C stops it."""
    import webbrowser

    from clipmatch.web.server import serving  # Flask would slow every other command

    with target.open() as library, serving(library, port) as site:
        next(library.videos(), None)  # a wrong address or token is better told here than on the page
        print(site.url)
        if browser:
            webbrowser.open(site.one_time_url)
        site.wait()
