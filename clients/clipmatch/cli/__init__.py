"""The command line. A command is a function in a file of its own, and one entry in COMMANDS."""

import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

import clipmatch
from clipmatch.cli.commands import (
    add,
    backup,
    collections,
    concepts,
    cut,
    describe,
    duplicates,
    export,
    search,
    serve,
    shots,
    similar,
    status,
    trace,
    ui,
    videos,
    watch,
)
from clipmatch.cli.options import with_groups
from clipmatch.cli.output import complain

COMMANDS: dict[str, Callable[..., None]] = {
    "add": add.add,
    "search": search.search,
    "trace": trace.trace,
    "watch": watch.watch,
    "duplicates": duplicates.duplicates,
    "shots": shots.shots,
    "similar": similar.similar,
    "describe": describe.describe,
    "cut": cut.cut,
    "ui": ui.ui,
    "find": concepts.find,
    "concepts": concepts.concepts,
    "annotate": concepts.annotate,
    "list": videos.list_videos,
    "label": videos.label,
    "remove": videos.remove,
    "collections": collections.collections,
    "drop": collections.drop,
    "export": export.export,
    "serve": serve.serve,
    "status": status.status,
    "backup": backup.backup,
}

app = typer.Typer(
    no_args_is_help=True, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
)
for _name, _command in COMMANDS.items():
    app.command(_name)(with_groups(_command))


@app.callback(invoke_without_command=True)
def _top(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    """Finds where a video clip appears in a library, to the frame, even cropped, mirrored or re-edited."""
    if version:
        print(f"clipmatch {clipmatch.__version__}")
        raise typer.Exit


def _without_flag_types(command: Any) -> Any:
    """Typer's help shows "<bool>" beside a flag, as if it took a value."""
    for parameter in command.params:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    for subcommand in getattr(command, "commands", {}).values():
        _without_flag_types(subcommand)
    return command


def main() -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its failures reach the user as our own errors
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads spin as soon as they start
    gc.set_threshold(20_000)  # loading the libraries makes many objects and no garbage
    atexit.register(gc.freeze)  # nor need they be searched for cycles on the way out
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # clean up as for Ctrl-C
    try:
        _without_flag_types(typer.main.get_command(app))(prog_name="clipmatch")
    except clipmatch.ClipmatchError as error:
        complain(str(error))
        sys.exit(1)
