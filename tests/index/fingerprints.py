"""Made-up fingerprints, and an index servicer with short calls."""

import hashlib

import numpy as np

from clipmatch.v1 import gateway_pb2
from clipmatch.v1 import index_pb2 as pb
from clipmatch.v1.media_pb2 import Box, Chunk, Header, Keyframe, Part, Shot, Summary, TimeRange, View
from clipmatch.v1.video_pb2 import Entry, VideoFilter
from clipmatch_services.common import tracks
from clipmatch_services.index.library import Library
from clipmatch_services.index.servicer import IndexServicer

VERSION = "test-descriptor"
KEYFRAMES = 5  # in a chunk


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype("<f2")


def vectors(seed, chunks=3):
    return unit(np.random.default_rng(seed).normal(size=(chunks * KEYFRAMES, 256)))


def content_hash(seed):
    return hashlib.sha256(str(seed).encode()).hexdigest()


def fingerprint(seed, chunks=3, *, descriptors=None, version=VERSION, partial=False, jpeg_bytes=300):
    """Keyframe k is at 2 k seconds, in shot k // 5, and has the k-th of `vectors(seed)`."""
    descriptors = vectors(seed, chunks) if descriptors is None else descriptors
    chunks = len(descriptors) // KEYFRAMES
    random = np.random.default_rng(seed)
    header = Header(content_hash=content_hash(seed), size_bytes=seed, kind=1, codec="h264", descriptor_version=version)
    header.deblocked = True
    parts = [Part(header=header)]
    for number in range(chunks):
        start, first = 10.0 * number, 50 * number
        keyframes = [
            Keyframe(
                time=2.0 * k,
                shot=number,
                jpeg=random.bytes(jpeg_bytes),
                views=[View(region=Box(right=1, bottom=1), vector=descriptors[k].tobytes())],
            )
            for k in range(number * KEYFRAMES, (number + 1) * KEYFRAMES)
        ]
        shot = Shot(start=start, end=start + 10, first_frame=first, last_frame=first + 49, transition=2, motion=3)
        chunk = Chunk(start=start, end=start + 10, first_frame=first, shots=[shot], keyframes=keyframes)
        chunk.frame_times.extend(start + np.arange(50) / 5)
        chunk.motion_track, chunk.sound_track = random.bytes(200), random.bytes(50)
        parts.append(Part(chunk=chunk))
    return [*parts, Part(summary=Summary(duration=10.0 * chunks, frames=50 * chunks, shots=chunks, partial=partial))]


def with_motion(parts, seed):
    """The fingerprint with tracks that can be unpacked. A seed gives the same footage, whatever the length."""
    random = np.random.default_rng(seed)
    for part in parts[1:-1]:
        part.chunk.motion_track = tracks.pack(random.integers(0, 1000, (50, 16, 16), np.int16))
        part.chunk.sound_track = b""
    return parts


def as_read(parts, *, pictures=True):
    """The chunks of a fingerprint as the index gives them back."""
    chunks = [Chunk.FromString(part.chunk.SerializeToString()) for part in parts[1:-1]]
    for keyframe in (keyframe for chunk in chunks for keyframe in chunk.keyframes):
        keyframe.ClearField("views")
        if not pictures:
            keyframe.ClearField("jpeg")
    return chunks


class Index:
    """Each one stands for a replica: it shares nothing in memory with another."""

    def __init__(self, location):
        self.library = Library(str(location))
        self.collection = self.library.collection()
        self.servicer = IndexServicer(self.library, after_write=lambda: None)

    def store(self, name, parts, *, replace=False, collection="", **entry):
        def requests():
            options = pb.StoreOptions(collection=collection, entry=Entry(name=name, **entry), replace=replace)
            yield pb.StoreVideoRequest(options=options)
            yield from (pb.StoreVideoRequest(part=part) for part in parts)

        return self.servicer.StoreVideo(requests(), None).video

    def drop(self, name):
        return self.servicer.RemoveVideo(gateway_pb2.RemoveVideoRequest(name=name), None).video

    def edit(self, name, **entry):
        return self.servicer.UpdateVideo(gateway_pb2.UpdateVideoRequest(entry=Entry(name=name, **entry)), None).video

    def scan(self, **request):
        return self.servicer.ListVideos(gateway_pb2.ListVideosRequest(**request), None)

    def names(self, **wanted):
        return [video.entry.name for video in self.scan(filter=VideoFilter(**wanted), page_size=1000).videos]

    def chunks(self, name, *ranges, pictures=True):
        stretches = [pb.ContentRange(name=name, range=TimeRange(start=a, end=b)) for a, b in ranges or [(0, 0)]]
        responses = self.servicer.ReadChunks(pb.ReadChunksRequest(ranges=stretches, pictures=pictures), None)
        return [chunk for response in responses for chunk in response.chunks]

    def neighbours(self, queries, count=1, min_cosine=0.5, version=VERSION, **wanted):
        request = pb.FindNeighboursRequest(
            descriptor_version=version, vectors=queries.tobytes(), count=count, min_cosine=min_cosine, filter=wanted
        )
        return self.servicer.FindNeighbours(request, None)

    def hits(self, queries, **request):
        """Sorted (query, name, time)."""
        found = self.neighbours(queries, **request)
        return sorted(
            (query, video.entry.name, time)
            for query, content, time in zip(found.query, found.content, found.time, strict=True)
            for video in found.contents[content].videos
        )

    def assert_whole(self, name, seed, chunks=3, **shape):
        assert self.chunks(name) == as_read(fingerprint(seed, chunks, **shape))
        hits = [hit for hit in self.hits(vectors(seed, chunks), count=4) if hit[1] == name]
        assert hits == [(k, name, 2.0 * k) for k in range(chunks * KEYFRAMES)]
