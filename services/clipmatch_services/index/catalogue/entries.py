"""The rules for names, labels and replacing."""

from clipmatch.errors import AlreadyExistsError, InvalidInputError, PreconditionError
from clipmatch.v1.index_pb2 import StoreOptions
from clipmatch.v1.media_pb2 import Header, Summary
from clipmatch.v1.video_pb2 import Entry, Video

MAX_NAME_BYTES = 4096
MAX_LABEL_BYTES = 16384  # of all a video's keys and values


def checked(entry: Entry) -> Entry:
    if not 0 < len(entry.name.encode()) <= MAX_NAME_BYTES:
        raise InvalidInputError(f"A video needs a name of 1 to {MAX_NAME_BYTES} bytes.", "BAD_NAME")
    if "" in entry.labels or sum(len((key + value).encode()) for key, value in entry.labels.items()) > MAX_LABEL_BYTES:
        raise InvalidInputError(
            f"{entry.name}: each label needs a key, and together they may take {MAX_LABEL_BYTES} bytes.", "BAD_LABELS"
        )
    try:
        entry.recorded_at.ToDatetime()
    except (ValueError, OverflowError):
        raise InvalidInputError(
            f"{entry.name}: the recording time is not in the years 1 to 9999.", "BAD_TIME"
        ) from None
    return entry


def edited(entry: Entry, edit: Entry) -> Entry:
    result = Entry(name=entry.name, modified_ns=entry.modified_ns, origin=entry.origin)
    result.labels.update({key: value for key, value in {**entry.labels, **edit.labels}.items() if value})
    for source in (entry, edit):
        if source.HasField("recorded_at"):
            result.recorded_at.CopyFrom(source.recorded_at)
    return checked(result)


def check_name_is_free(old: Video | None, options: StoreOptions, header: Header) -> None:
    if old and old.header.content_hash != header.content_hash and not _may_replace(old, options):
        raise AlreadyExistsError(
            f"{old.entry.name}: another caller has stored other content under that name. "
            "Choose another name, or ask to replace it.",
            "NAME_TAKEN",
        )


def stored(old: Video | None, options: StoreOptions, header: Header, summary: Summary) -> Video:
    """What a name holds after an add. Labels and the recording time outlive a change to their file."""
    check_name_is_free(old, options, header)
    if old and _is_damaged(summary) and not _is_damaged(old.summary):
        raise PreconditionError(
            f"{old.entry.name}: the file is now damaged, so the library keeps the whole one that it has. "
            "Remove that first to store the damaged one.",
            "DAMAGED_REPLACEMENT",
        )
    new = options.entry
    is_takeover = old and options.replace and old.entry.origin != new.origin
    entry = edited(old.entry if old and not is_takeover else new, new)
    if old and _may_replace(old, options):
        entry.modified_ns = new.modified_ns
    return Video(entry=entry, header=header, summary=summary)


def _may_replace(old: Video, options: StoreOptions) -> bool:
    return options.replace or old.entry.origin == options.entry.origin


def _is_damaged(summary: Summary) -> bool:
    return summary.partial or bool(summary.damaged)
