"""What the search for duplicates returns."""

from clipmatch.monitoring.records import Duplicate


class Duplicates(list[Duplicate]):
    """Pairs, group by group."""

    incomplete: tuple[str, ...] = ()  # why a pair may be missing; usually empty
