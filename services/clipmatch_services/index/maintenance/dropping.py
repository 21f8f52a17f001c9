"""Drops a collection. Its tables stay, empty, so that a replica or a writer that has them open just sees a change."""

from dataclasses import replace

from clipmatch.errors import UnavailableError
from clipmatch_services.index.catalogue.catalogue import Change
from clipmatch_services.index.collection import Collection
from clipmatch_services.index.maintenance.upkeep import purge


def drop_collection(collection: Collection) -> int:
    """Returns the number of videos that it held. They go in one commit, and maintenance can finish the rest."""
    if not collection.catalogue.latest().version:
        return 0
    tables = [*collection.tables, *(content.table for content in collection.unopened_tables())]
    # S3 keeps old versions for a while, for the sake of other writers. These need the manifests, not the data.
    held = {table: table.files() for table in tables if not collection.store.is_folder}
    before, _ = collection.catalogue.change(
        lambda snapshot: Change(replace(snapshot.metadata, descriptor_version="", models={}), removed=snapshot.names)
    )
    collection.has_removed = True
    try:
        purge(collection)
    except UnavailableError as error:
        if error.reason != "LIBRARY_BUSY":  # another maintainer is at work, and will meet the dead rows
            raise
    for table, files in held.items():
        table.delete(files - table.files())
    return len(before.by_name) - len(before.replaced)
