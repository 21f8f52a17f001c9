"""The option that chooses a programme of a transport stream."""

from typing import IO, Annotated, TypeVar

import typer

from clipmatch.buckets import S3Object
from clipmatch.records import Program

File = TypeVar("File", bound=str | S3Object | IO[bytes])

ProgramNumber = Annotated[
    int | None,
    typer.Option(
        "--program",
        min=1,
        metavar="NUMBER",
        help="Read this programme of a transport stream, instead of the first one that has a picture.",
    ),
]


def with_program(file: File, number: int | None) -> File | Program:
    return Program(file, number) if number else file
