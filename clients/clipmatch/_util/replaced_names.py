"""The name under which a video is set aside when other footage takes its own."""

from datetime import UTC, datetime

_MARK = " (replaced "


def replaced_name(name: str, content_hash: str) -> str:
    return f"{name}{_MARK}{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}, {content_hash[:8]})"


def former_name(replaced: str) -> str:
    return replaced.rpartition(_MARK)[0]
