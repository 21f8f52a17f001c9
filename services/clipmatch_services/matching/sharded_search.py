"""Retrieves from several collections what one collection with all their videos would give.

So the matcher runs once, and weighs each candidate against its rivals in every collection.
"""

from typing import cast

import numpy as np

from clipmatch.v1 import index_pb2 as pb
from clipmatch.v1.index_pb2_grpc import IndexServiceStub
from clipmatch_services.common.shards import ShardedIndex, addressed
from clipmatch_services.common.sound_settings import SOUND
from clipmatch_services.common.vectors import ranks_within

_CONTENT, _QUERY, _TIME, _SHOT, _COSINE = range(5)  # columns of a table of neighbours; the region's four follow
_REGION = slice(5, 9)


class ShardedSearch(ShardedIndex):
    @property
    def stub(self) -> IndexServiceStub:
        return cast(IndexServiceStub, self) if self.shards.are_several else self._index

    def FindNeighbours(self, request: pb.FindNeighboursRequest) -> pb.FindNeighboursResponse:  # noqa: N802
        def ask(shard: str) -> pb.FindNeighboursResponse:
            own = addressed(request, shard)
            own.one_of_several = True
            return self._index.FindNeighbours(own)

        answers = self.shards.each(ask).values()
        contents = list(self.joined(content for found in answers for content in found.contents).values())
        numbers = {content.id: number for number, content in enumerate(contents)}
        tables = []
        for found in answers:
            owners = np.array([numbers[content.id] for content in found.contents], int)[list(found.content)]
            columns = owners, found.query, found.time, found.shot, found.cosine, np.reshape(found.region, (-1, 4))
            tables.append(np.column_stack(columns))
        rows = np.concatenate(tables)
        # A file that two collections hold has the same views in both.
        rows = rows[np.unique(np.delete(rows, _COSINE, axis=1), axis=0, return_index=True)[1]]
        rows = rows[ranks_within(rows[:, _QUERY].astype(np.int64), rows[:, _COSINE]) < request.count]
        kept, content = np.unique(rows[:, _CONTENT].astype(int), return_inverse=True)
        return pb.FindNeighboursResponse(
            contents=[contents[number] for number in kept],
            content=content.tolist(),
            query=rows[:, _QUERY].astype(int).tolist(),
            time=rows[:, _TIME].tolist(),
            shot=rows[:, _SHOT].astype(int).tolist(),
            cosine=rows[:, _COSINE].tolist(),
            region=rows[:, _REGION].ravel().tolist(),
        )

    def FindSounds(self, request: pb.FindSoundsRequest) -> pb.FindSoundsResponse:  # noqa: N802
        """Every clear place, and as many of the others as one collection gives."""
        answers = self.shards.each(lambda shard: self._index.FindSounds(addressed(request, shard))).values()
        contents = self.joined(content for found in answers for content in found.contents)
        numbers = {key: number for number, key in enumerate(contents)}
        faint = max(sum(not _is_clear(place) for place in found.places) for found in answers)
        places: dict[tuple[int, float, float], pb.SoundPlace] = {}
        for found in answers:
            for place in found.places:
                place.content = numbers[found.contents[place.content].id]
                places.setdefault((place.content, place.query_time, place.time), place)
        best = sorted(places.values(), key=lambda place: -place.significance)
        return pb.FindSoundsResponse(
            contents=contents.values(),
            places=best[: sum(map(_is_clear, best)) + faint],
            left_out=sum(found.left_out for found in answers),
        )


def _is_clear(place: pb.SoundPlace) -> bool:
    return place.significance >= SOUND.clear_significance
