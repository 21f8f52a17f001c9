"""`describe`: background jobs that take a library's keyframes, or a caller's file, through the larger models."""

import contextvars
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, groupby, islice
from typing import TypeVar

from clipmatch.descriptions import PICTURES, SPEECH
from clipmatch.errors import InvalidInputError, PreconditionError
from clipmatch.v1 import description_services_pb2 as pb
from clipmatch.v1 import look_services_pb2 as looks
from clipmatch.v1.describing_pb2 import DescribeOptions, PlanDescribingResponse
from clipmatch.v1.description_services_pb2_grpc import DescriptionIndexServiceStub, ModelServiceStub
from clipmatch.v1.descriptions_pb2 import Model
from clipmatch.v1.gateway_pb2 import Progress
from clipmatch.v1.index_pb2 import ContentRange, ReadChunksRequest
from clipmatch.v1.index_pb2_grpc import IndexServiceStub
from clipmatch.v1.look_services_pb2_grpc import LookIndexServiceStub
from clipmatch.v1.looks_pb2 import Look
from clipmatch.v1.media_pb2 import Chunk, Extract, TimeRange, Upload
from clipmatch.v1.segmentation_pb2 import SegmentOptions, SegmentRequest
from clipmatch.v1.segmentation_pb2_grpc import SegmentationServiceStub
from clipmatch.v1.video_pb2 import Video
from clipmatch_services.common.collection_names import DEFAULT_COLLECTION
from clipmatch_services.common.descriptions import picture_kind
from clipmatch_services.common.wiring import DESCRIBER, Wiring
from clipmatch_services.gateway import stretches
from clipmatch_services.gateway.fingerprints import Fingerprints
from clipmatch_services.gateway.jobs import Jobs, Work
from clipmatch_services.gateway.progress import Meter
from clipmatch_services.gateway.stretches import Stretch

T = TypeVar("T")
Answer = TypeVar("Answer")

_BATCH_PICTURES = 4  # more are no quicker, as they no longer fit the processor's cache
# How much work a kill may cost. Storing lines rewrites a file that other videos share, so it is done less often.
SAVE_PICTURES_SECONDS, SAVE_LINES_SECONDS = 5.0, 20.0


class Describing:
    def __init__(self, wiring: Wiring, fingerprints: Fingerprints, jobs: Jobs) -> None:
        self._fingerprints, self._jobs = fingerprints, jobs
        self._models = ModelServiceStub(wiring.channel(DESCRIBER))
        self._segmentation = SegmentationServiceStub(wiring.channel("segmentation"))
        self._descriptions = DescriptionIndexServiceStub(wiring.channel("index"))
        self._looks = LookIndexServiceStub(wiring.channel("index"))
        self._index = IndexServiceStub(wiring.channel("index"))
        self._calls_at_once = wiring.concurrency  # of all the jobs together; each call may go to another replica
        self._callers = wiring.cleanup.enter_context(ThreadPoolExecutor(wiring.concurrency, "clipmatch-describe"))

    def plan(self, options: DescribeOptions) -> Iterator[PlanDescribingResponse]:
        chosen, _ = self._choose(options)
        yield PlanDescribingResponse(model=chosen.model, download_bytes=chosen.download_bytes)
        request = pb.ListPendingRequest(collection=options.collection, model=chosen.model, filter=options.filter)
        yield from (PlanDescribingResponse(videos=page.videos) for page in self._descriptions.ListPending(request))

    def run(self, options: DescribeOptions, upload: Iterator[Upload]) -> Iterator[Progress]:
        options.collection = options.collection or DEFAULT_COLLECTION
        chosen, is_recorded = self._choose(options)
        model = chosen.model
        if options.source == PICTURES:
            request = pb.ListPendingRequest(collection=options.collection, model=model, filter=options.filter)
            if is_recorded and not chosen.download_bytes and not list(self._descriptions.ListPending(request)):
                return iter(())  # without the seconds that loading the model takes
            selection = options.filter.SerializeToString(deterministic=True)
            steps = _on_a_thread(lambda progress: self._describe_pictures(options, model, progress))
        else:
            video = self._fingerprints.video(options.collection, options.video)
            file = chain([first], upload) if (first := next(upload, None)) else None
            if options.source == SPEECH and not file:
                raise InvalidInputError("Speech is recognised in the video's file; send that too.", "FILE_NEEDED")
            selection = video.header.content_hash.encode()
            steps = _on_a_thread(lambda progress: self._recognise(options, model, video, file, progress))
        work = Work(options.collection, f"descriptions of {options.source}", model.revision.encode() + selection)
        return self._jobs.run(work, steps)

    def _choose(self, options: DescribeOptions) -> tuple[pb.ChooseModelResponse, bool]:
        """The model, and whether the collection has it on record already."""
        known = self._descriptions.GetModel(pb.GetModelRequest(collection=options.collection, source=options.source))
        recorded = known.model if known.HasField("model") else None
        request = pb.ChooseModelRequest(source=options.source, name=options.model, recorded=recorded)
        chosen = self._models.ChooseModel(request)
        chosen.model.dimensions = known.model.dimensions if chosen.model.revision == known.model.revision else 0
        return chosen, chosen.model == known.model

    def _load(self, options: DescribeOptions, model: Model) -> Model:
        """A model goes on record only once it is known to work."""
        loaded: Model = self._models.LoadModel(pb.LoadModelRequest(model=model, language=options.language)).model
        self._descriptions.SetModel(pb.SetModelRequest(collection=options.collection, model=loaded))
        return loaded

    def _describe_pictures(self, options: DescribeOptions, model: Model, progress: Progress) -> None:
        model = self._load(options, model)
        table = looks.LookTable(collection=options.collection, kind=picture_kind(model))
        batches = list(self._looks.ListUndescribed(looks.ListUndescribedRequest(table=table, filter=options.filter)))
        progress.total = sum(batch.duration for batch in batches)
        for batch in batches:
            finished = progress.done + batch.duration
            unsaved, saved_at, without_pictures = [], time.monotonic(), set(batch.contents)
            for content, described in groupby(self._embedded(options, model, batch.contents), lambda each: each[0]):
                without_pictures.remove(content)
                for _, look in described:
                    unsaved.append(looks.StoreLooksRequest(table=table, content=content, looks=[look]))
                    progress.done = min(progress.done + look.end - look.start, finished)
                if time.monotonic() > saved_at + SAVE_PICTURES_SECONDS:
                    self._looks.StoreLooks(iter(unsaved))
                    unsaved, saved_at = [], time.monotonic()
            unsaved += [looks.StoreLooksRequest(table=table, content=content) for content in without_pictures]
            if unsaved:
                self._looks.StoreLooks(iter(unsaved))
            progress.done = finished

    def _embedded(self, options: DescribeOptions, model: Model, contents: Sequence[str]) -> Iterator[tuple[str, Look]]:
        def embed(batch: list[tuple[str, Stretch]]) -> pb.EmbedPicturesResponse:
            request = pb.EmbedPicturesRequest(model=model, jpegs=[stretch.jpeg for _, stretch in batch])
            return self._models.EmbedPictures(request)

        pictures = (
            (content, stretch)
            for content, chunks in self._stored(options.collection, contents)
            for stretch in stretches.for_pictures(chunks)
        )
        batches = iter(lambda: list(islice(pictures, _BATCH_PICTURES)), [])
        for batch, response in self._in_order(embed, batches):
            for (content, stretch), vector in zip(batch, response.vectors, strict=True):
                yield content, Look(start=stretch.start, end=stretch.end, number=stretch.number, vector=vector)

    def _recognise(
        self, options: DescribeOptions, model: Model, video: Video, file: Iterator[Upload] | None, progress: Progress
    ) -> None:
        subject = {"collection": options.collection, "content": video.header.content_hash, "from_keyframes": not file}
        reached = self._descriptions.GetCheckpoint(pb.GetCheckpointRequest(model=model, **subject))  # type: ignore[arg-type]
        if reached.finished:
            return
        if file:
            extracts = self._decoded(options.source, video, file, reached.done)
        else:
            extracts = self._keyframes(options.collection, video, reached.done)
        model = self._load(options, model)
        progress.total = video.summary.duration - reached.done

        def recognise(extract: Extract) -> pb.RecogniseResponse:
            subtitled = [each for each in reached.subtitled if each.start < extract.end and extract.start < each.end]
            request = pb.RecogniseRequest(model=model, extract=extract, language=options.language, subtitled=subtitled)
            return self._models.Recognise(request)

        unsaved = pb.StoreLinesRequest(model=model, range=TimeRange(start=reached.done), **subject)  # type: ignore[arg-type]
        saved_at = time.monotonic()
        for extract, response in self._in_order(recognise, extracts):
            unsaved.lines.extend(response.lines)
            progress.done = min(extract.end - reached.done, progress.total)
            if time.monotonic() > saved_at + SAVE_LINES_SECONDS:
                unsaved.range.end = extract.end
                self._descriptions.StoreLines(unsaved)
                unsaved.range.start, saved_at = extract.end, time.monotonic()
                unsaved.ClearField("lines")
        unsaved.finished = True
        self._descriptions.StoreLines(unsaved)

    def _decoded(self, source: str, video: Video, file: Iterator[Upload], start: float) -> Iterator[Extract]:
        """Returns once the whole file has arrived, so that the job no longer needs its caller."""
        options = SegmentOptions(extract_for=source, range=TimeRange(start=start), program=video.header.program)
        requests = chain([SegmentRequest(options=options)], (SegmentRequest(upload=piece) for piece in file))
        parts = (response.part for response in self._segmentation.Segment(requests))
        if next(parts).header.content_hash != video.header.content_hash:
            raise PreconditionError("The file is not the one that was added under this name.", "OTHER_FILE")
        return (part.extract for part in parts)

    def _keyframes(self, collection: str, video: Video, start: float) -> Iterator[Extract]:
        for _, chunks in self._stored(collection, [video.header.content_hash]):
            for stretch in (each for each in stretches.for_text(chunks) if round(each.end - start, 5) > 0):
                yield Extract(start=max(stretch.start, start), end=stretch.end, jpeg=stretch.jpeg)

    def _stored(self, collection: str, contents: Sequence[str]) -> Iterator[tuple[str, Iterator[Chunk]]]:
        ranges = [ContentRange(id=content) for content in contents]
        read = self._index.ReadChunks(ReadChunksRequest(collection=collection, ranges=ranges, pictures=True))
        for content, responses in groupby(read, lambda response: response.id):
            yield content, (chunk for response in responses for chunk in response.chunks)

    def _in_order(self, call: Callable[[T], Answer], items: Iterable[T]) -> Iterator[tuple[T, Answer]]:
        """Each item with its answer, from several calls at once."""
        waiting: deque[tuple[T, Future[Answer]]] = deque()
        for item in items:
            waiting.append((item, self._callers.submit(contextvars.copy_context().run, call, item)))
            while waiting and (len(waiting) >= self._calls_at_once or waiting[0][1].done()):
                item, answer = waiting.popleft()
                yield item, answer.result()
        yield from ((item, answer.result()) for item, answer in waiting)


def _on_a_thread(work: Callable[[Progress], None]) -> Iterator[Progress]:
    """As a job's steps. These only look at how far the work has come, so a slow model holds up no other job."""
    progress = Progress()
    for _ in Meter(dict).during(lambda: work(progress)):
        yield Progress(done=progress.done, total=progress.total)
