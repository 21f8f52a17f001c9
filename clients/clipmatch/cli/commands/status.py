"""`clipmatch status`."""

import typer

from clipmatch._util.formatting import clock, roughly
from clipmatch.cli.options import Json, Target
from clipmatch.cli.output import Table, print_json


def status(*, as_json: Json = False, target: Target) -> None:
    """Check each service, count what the library holds, and list background jobs.

    Exits with 1 if a service has a problem.
    """
    with target.open() as library:
        found = library.status()
    if as_json:
        print_json(found, healthy=found.healthy)
    else:
        table = Table(service=-max(map(len, found.services)), state=0)
        for service, state in found.services.items():
            table.row(service, state)
        print(f"\nclipmatch {found.version}")
        if all(state == "serving" for service, state in found.services.items() if service.startswith("index")):
            print(f"videos: {found.videos:,}; shots: {found.shots:,}; length: {clock(found.duration)}")
        for job in found.jobs:
            estimate = f", about {roughly(job.seconds_left)} left" if job.seconds_left else ""
            print(f"making {job.output}: {clock(job.done)} of {clock(job.total)} done{estimate}")
    if not found.healthy:
        raise typer.Exit(1)
