"""The rules for what a name holds after an add or a move.

Labels, a recording time and attachments belong to footage, not to a name. They pass to a file's new content only if
that is the same footage. Otherwise the old video is set aside with them, so that nothing a user typed is lost.
"""

from dataclasses import replace
from functools import cache

from clipmatch._util.replaced_names import replaced_name
from clipmatch.errors import AlreadyExistsError, NotFoundError, PreconditionError
from clipmatch.v1.gateway_pb2 import Move
from clipmatch.v1.index_pb2 import StoreOptions
from clipmatch.v1.media_pb2 import Header, Summary
from clipmatch.v1.video_pb2 import Entry, Video
from clipmatch_services.index.catalogue import entries
from clipmatch_services.index.catalogue.catalogue import CatalogueSnapshot, Change, Record
from clipmatch_services.index.catalogue.footage import MAX_LOST_SECONDS, is_same_footage
from clipmatch_services.index.concepts import attachments
from clipmatch_services.index.storage.content_table import ContentTable


class Naming:
    """Decides changes to the catalogue. Attachments are copied on the way, which does no harm if the commit fails."""

    def __init__(self, chunks: ContentTable, concepts: ContentTable) -> None:
        self._chunks = chunks
        self._concepts = concepts

    def add(self, snapshot: CatalogueSnapshot, options: StoreOptions, new: Video, ingest: int) -> Change:
        old = snapshot.by_name.get(options.entry.name)
        check_name_is_free(old, options, new.header)
        inherited, set_aside = self._succeed(old, new, ingest)
        file = old.video.entry if old and not _may_replace(old, options) else options.entry
        stored = [(_with(new, entries.edited(file, inherited, options.entry)), ingest), *set_aside]
        held = snapshot.ingest_of.get(new.header.content_hash, ingest)
        if held != ingest:  # the content has been decoded again, and all its names get the new rows
            attachments.carry_over(self._concepts, held, ingest, new.summary.duration)
            twins = (twin for twin in snapshot.by_ingest[held] if twin is not old)
            stored += [(_with(new, twin.video.entry, twin.replaced), ingest) for twin in twins]
        return Change(replace(snapshot.metadata, descriptor_version=new.header.descriptor_version), stored=stored)

    def move(self, snapshot: CatalogueSnapshot, move: Move, entry: Entry) -> Change:
        moved = snapshot.named(move.name)
        if moved.content_hash != move.content_hash:
            raise NotFoundError(f"{move.name}: it no longer has that content.", "NO_VIDEO")
        old = snapshot.by_name.get(entry.name) if entry.name != move.name else None
        check_name_is_free(old, StoreOptions(entry=entry), moved.video.header)
        inherited, set_aside = self._succeed(old, moved.video, moved.ingest)
        if entries.contradict(inherited, moved.video.entry, entry):
            raise AlreadyExistsError(f"{entry.name}: its labels or time contradict those of {move.name}.", "NAME_TAKEN")
        video = _with(moved.video, entries.edited(entry, inherited, moved.video.entry, entry))
        return Change(snapshot.metadata, [move.name], [(video, moved.ingest), *set_aside])

    def _succeed(self, old: Record | None, new: Video, ingest: int) -> tuple[Entry, list[tuple[Video, int]]]:
        """What the new content inherits from the video that had its name, and that video if it is to be set aside."""
        if old is None:
            return Entry(), []
        entry = old.video.entry
        if old.content_hash == new.header.content_hash:
            return entry, []
        is_same = cache(lambda: is_same_footage(self._chunks, (old.video, old.ingest), (new, ingest)))
        is_worse = _is_damaged(new.summary) and not _is_damaged(old.video.summary)
        if is_worse and not (_is_whole_beyond(new.summary, old.video.summary.duration) and is_same()):
            raise PreconditionError(
                f"{old.name}: the file is now damaged, so the library keeps the whole one that it has. "
                "Remove that first to store the damaged one.",
                "DAMAGED_REPLACEMENT",
            )
        if not (entry.labels or entry.HasField("recorded_at") or attachments.of_content(self._concepts, old.ingest)):
            return Entry(), []
        if is_same():
            attachments.carry_over(self._concepts, old.ingest, ingest, new.summary.duration)
            return entry, []
        set_aside = _with(old.video, entry, replaced=True)
        set_aside.entry.name = replaced_name(old.name, old.content_hash)
        return Entry(), [(set_aside, old.ingest)]


def check_name_is_free(old: Record | None, options: StoreOptions, header: Header) -> None:
    if old and old.content_hash != header.content_hash and not _may_replace(old, options):
        raise AlreadyExistsError(
            f"{old.name}: another caller has stored other content under that name. "
            "Choose another name, or ask to replace it.",
            "NAME_TAKEN",
        )


def _with(content: Video, entry: Entry, replaced: bool = False) -> Video:
    return Video(entry=entry, header=content.header, summary=content.summary, replaced=replaced)


def _may_replace(old: Record, options: StoreOptions) -> bool:
    return options.replace or old.video.entry.origin == options.entry.origin


def _is_whole_beyond(summary: Summary, seconds: float) -> bool:
    """As a recording is that has grown, and has a flaw or stops in mid-frame only in its new part."""
    return summary.duration > seconds and all(each.start >= seconds - MAX_LOST_SECONDS for each in summary.damaged)


def _is_damaged(summary: Summary) -> bool:
    return summary.partial or bool(summary.damaged)
