"""What an entry may hold, and how it is edited."""

from clipmatch.errors import InvalidInputError
from clipmatch.v1.video_pb2 import Entry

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


def edited(file: Entry, *edits: Entry) -> Entry:
    """An entry for the name and file of `file`, with the labels and time of each edit in turn."""
    result = Entry(name=file.name, origin=file.origin, modified_ns=file.modified_ns, revision=file.revision)
    labels = {key: value for edit in edits for key, value in edit.labels.items()}
    result.labels.update({key: value for key, value in labels.items() if value})
    for edit in edits:
        if edit.HasField("recorded_at"):
            result.recorded_at.CopyFrom(edit.recorded_at)
    return checked(result)


def contradict(first: Entry, second: Entry, edit: Entry) -> bool:
    """Whether joining two entries would lose a label or a time that the edit does not set anyway."""
    return edited(edit, first, second, edit) != edited(edit, second, first, edit)
