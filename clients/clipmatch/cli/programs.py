"""The option that chooses a programme of a transport stream."""

from typing import IO, Annotated

import typer

from clipmatch.records import Program

ProgramNumber = Annotated[
    int | None,
    typer.Option(
        "--program",
        min=1,
        metavar="NUMBER",
        help="Read this programme of a transport stream, instead of the first one that has a picture.",
    ),
]


def with_program(file: str | IO[bytes], number: int | None) -> str | IO[bytes] | Program:
    return Program(file, number) if number else file
