"""Runs the matcher on trials, scores it, and records all that its models were asked, with the right answers.

    python -m benchmarks.verifier.record WORK TRIAL... [--held-out]

With --held-out, each query meets the models in WORK that were fitted without its film.
"""

import argparse
import json
import math
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from unittest.mock import patch

import cv2
from threadpoolctl import threadpool_limits

from benchmarks.trial.fingerprints import describe
from benchmarks.trial.score import Row, score_search, score_trace
from benchmarks.verifier.trials import FOLDS, Trial, fold_of, main_film
from clipmatch.v1.media_pb2 import Header
from clipmatch_services.matching import examiner
from clipmatch_services.matching.align import hypotheses, segments, subsegments
from clipmatch_services.matching.config import SEARCH, VERIFY
from clipmatch_services.matching.conform.tracer import Tracer
from clipmatch_services.matching.evidence import Evidence
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.model import Model, Models, stored_models
from clipmatch_services.matching.pipeline import Matcher
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.spans import Span
from clipmatch_services.matching.verify.verifier import Verifier
from clipmatch_services.matching.windows import Windows

RIGHT_SECONDS, WRONG_SECONDS = 0.5, 1.0  # an alignment that errs by something between the two is left out of the fit
EXACT_SECONDS = 0.2  # for a sub-segment
KEYFRAME_FIELDS = Evidence._fields[Evidence._fields.index("has_keyframes") :]


def fold_models(work: Path, fold: int) -> Models:
    return Models(*(Model.parse((work / f"{name}-{fold}.json").read_text()) for name in ("boundaries", "verifier")))


class Recorder:
    """Listens to the two models. Each row is a label, a weight, the two films, and the model's inputs."""

    def __init__(self, trial: Trial) -> None:
        self.trial, self.query = trial, ""
        self.tables: dict[str, list[list]] = {"boundaries": [], "verifier": []}
        self.is_listening, self._screened = True, {}

    def __enter__(self) -> "Recorder":
        recorder, segment, verify, screen = self, segments._segment, Verifier.verify, Verifier.screen

        def on_segment(hypothesis, candidate, ref):
            recorder._line(hypothesis, candidate.content.id)
            return segment(hypothesis, candidate, ref)

        def on_screen(verifier, segments):
            screened = screen(verifier, segments)
            recorder._screened |= {(one.content.id, one.query, one.ref): one for one in screened}
            return screened

        def on_verify(verifier, segments, query, ref):
            judged = verify(verifier, segments, query, ref)
            recorder._screened |= {(one.content.id, one.query, one.ref): one for one in judged}
            return judged

        self._patches = [
            patch.object(segments, "_segment", on_segment),
            patch.object(examiner, "with_findings", lambda segments, *_: segments),  # they decide nothing
            patch.multiple(Verifier, verify=on_verify, screen=on_screen),
        ]
        for each in self._patches:
            each.start()
        return self

    def __exit__(self, *_: object) -> None:
        for each in self._patches:
            each.stop()

    def end_query(self) -> None:
        for segment in self._screened.values() if self.is_listening else ():
            self._segment(segment)
        self._screened.clear()

    def _films(self, query_time: float, video: str, time: float) -> list[str]:
        return [self.trial.origin(self.query, query_time)[0], self.trial.origin(f"library/{video}", time)[0]]

    def _segment(self, segment: MatchedSegment) -> None:
        query, video = segment.query, segment.content.id
        times = [query.start + query.duration * share for share in (0.1, 0.3, 0.5, 0.7, 0.9)]
        error = median(self.trial.error(self.query, at, video, segment.ref_time(at)) for at in times)
        # A still picture has no one right frame.
        wrong = 10 * WRONG_SECONDS if segment.still or segment.evidence.is_image else 2 * WRONG_SECONDS
        if not RIGHT_SECONDS < error < wrong:
            about = [bool(error <= RIGHT_SECONDS), 1, *self._films(query.middle, video, segment.ref.middle)]
            where = [self.query, *query, video, *segment.ref, segment.confidence]
            self.tables["verifier"].append([*about, list(map(float, segment.evidence)), where])

    def _line(self, hypothesis: hypotheses.AlignmentHypothesis, video: str) -> None:
        aligner, frame_map = hypothesis.aligner, hypothesis.run.frame_map
        if not self.is_listening or not (parts := frame_map.subsegments()):
            return
        query, ref = aligner.query, aligner.ref
        moments = []
        for middle in ((part.ticks.start + part.ticks.stop) / 2 for part in parts):
            played = frame_map.time_map.at(middle) * ref.step
            at = ref.span.end - played if aligner.backwards else ref.span.start + played
            moments.append((query.span.start + middle * query.step, video, at))
        errors = [self.trial.error(self.query, *moment) for moment in moments]
        # The verifier rejects false lines. Here they count for little, and only so that they yield few runs.
        own = [error for part, error in zip(parts, errors, strict=True) if part.ticks.start in hypothesis.run.ticks]
        if EXACT_SECONDS < (error := median(own or [WRONG_SECONDS])) < 5 * WRONG_SECONDS:
            return
        weight = 1.0 if error <= EXACT_SECONDS else 0.05
        for evidence, moment, error in zip(subsegments.boundary_evidence(parts), moments, errors, strict=True):
            if not EXACT_SECONDS < error < RIGHT_SECONDS:
                about = [bool(error <= EXACT_SECONDS), weight, *self._films(*moment)]
                self.tables["boundaries"].append([*about, list(map(float, evidence)), []])


def windows_of(trial: Trial, file: str) -> list[FingerprintWindow]:
    return list(Windows(trial.parts(file), Span(0, math.inf)))


def as_an_image(window: FingerprintWindow) -> FingerprintWindow:
    keyframe = window.keyframes[len(window.keyframes) // 2]
    frame = window.part(Span(keyframe.time, keyframe.time + 1e-3))
    return replace(frame, keyframes=[replace(keyframe, time=frame.span.start)], clear=frame.clear * 0 + 1)


def row_of(name: str, video: str, query: Span, place: Span, score: float, confidence: float) -> Row:
    times = {"query_start": query.start, "query_end": query.end, "start": place.start, "end": place.end}
    return {"query": name, "video": video, "score": score, "confidence": confidence, **times}


def searches(trial: Trial, recorder: Recorder, models: list[Models], names: list[str], costs: Row) -> Iterator[Row]:
    recorder.is_listening = recorder.tables is not None
    for number, name in enumerate(names):
        recorder.query = f"queries/{name}"
        windows, own = (
            windows_of(trial, recorder.query),
            models[fold_of(main_film(trial.truth["origins"][recorder.query]))],
        )
        started = time.process_time()
        found = Matcher(trial.reference, SEARCH, describe=describe, models=own).search(windows)
        costs[name] = time.process_time() - started
        for each in found:
            yield row_of(name, each.segments[0].content.id, each.query, each.ref, each.score, each.confidence)
        recorder.end_query()
        if recorder.is_listening and number % 4 == 0 and windows[0].keyframes:
            Matcher(trial.reference, replace(SEARCH, second_look=False), models=own).search([as_an_image(windows[0])])
            recorder.end_query()
        if recorder.is_listening and number % 2 == 0 and (places := trial.truth["search"][name]["occurrences"]):
            with trial.reference.hiding(places):  # the look-alikes of an edited query, when they are all there is
                Matcher(trial.reference, SEARCH, describe=describe, models=own).search(windows)
            recorder.end_query()


def traces(trial: Trial, recorder: Recorder, models: list[Models]) -> Iterator[Row]:
    """A montage draws on many films, so it is traced once for each set of models, which answers for its own films."""
    for name in trial.truth.get("trace", ()):
        recorder.query = f"montages/{name}"
        for number, own in enumerate({id(each): each for each in models}.values()):
            recorder.is_listening = recorder.tables is not None and not number
            new_matcher, windows = partial(Matcher, describe=describe, models=own), windows_of(trial, recorder.query)
            for found in (
                source.segment for source in Tracer(trial.reference, Header(), (), new_matcher).trace(windows)
            ):
                if models[fold_of(trial.origin(recorder.query, found.query.middle)[0])] is own:
                    yield row_of(name, found.content.id, found.query, found.ref, found.similarity, found.confidence)
            recorder.end_query()
            if recorder.is_listening:
                with trial.reference.hiding(trial.truth["trace"][name][::2]):  # other takes, among true sources
                    list(Tracer(trial.reference, Header(), (), new_matcher).trace(windows))
                recorder.end_query()


def run(work: Path, folder: Path, models: list[Models], listen: bool, only: list[str] | None = None) -> Row:
    trial, costs = Trial(folder, work / "fingerprints"), {}
    with Recorder(trial) as recorder:
        recorder.tables = recorder.tables if listen else None
        found = list(searches(trial, recorder, models, only or list(trial.truth["search"]), costs))
        traced = [] if only else list(traces(trial, recorder, models))
    record = {"trial": str(folder), "search": found, "trace": traced, "seconds": costs, "tables": recorder.tables}
    if not only:
        name = "-".join(folder.resolve().parts[-2:])
        (work / f"{name}.{'fit' if listen else 'test'}.json").write_text(json.dumps(record))
    scores = score_search({name: trial.truth["search"][name] for name in costs}, found) if costs else {}
    scores |= {"threshold": VERIFY.threshold, "cpu_seconds": round(sum(costs.values()), 1)}
    return record | {"scores": scores | ({"trace": score_trace(trial.truth["trace"], traced)} if traced else {})}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path, help="a folder for fingerprints, records and the models of each fold")
    parser.add_argument("trials", type=Path, nargs="+")
    parser.add_argument("--held-out", action="store_true")
    parser.add_argument("--test", action="store_true", help="only score, and keep these trials out of the fit")
    args = parser.parse_args()
    threadpool_limits(1)
    cv2.setNumThreads(1)
    models = [fold_models(args.work, fold) if args.held_out else stored_models() for fold in range(len(FOLDS))]
    for folder in args.trials:
        print(folder, json.dumps(run(args.work, folder, models, listen=not args.test)["scores"]), flush=True)


if __name__ == "__main__":
    main()
