"""The parts of a traced edit for which no source was found."""

from clipmatch.records import Hit, TimeRange

_MIN_GAP_SECONDS = 0.005  # less than any frame, so it is rounding


class Untraced:
    """Follows an edit's sources as they arrive, in order."""

    def __init__(self, start: float) -> None:
        self._reached = start

    def before(self, source: Hit) -> TimeRange | None:
        gap = self.until(source.query_start)
        self._reached = max(self._reached, source.query_end)
        return gap

    def until(self, time: float) -> TimeRange | None:
        return TimeRange(self._reached, time) if time - self._reached > _MIN_GAP_SECONDS else None
