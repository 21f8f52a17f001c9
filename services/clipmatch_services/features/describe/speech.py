"""Whisper, on those parts of a sound in which a voice detector hears speech. On music it would invent words."""

import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import silero_vad
import transformers
from numpy.typing import NDArray
from transformers.models.whisper.tokenization_whisper import LANGUAGES, TO_LANGUAGE_CODE

from clipmatch.concepts.words import words
from clipmatch.errors import InvalidInputError
from clipmatch.v1.descriptions_pb2 import Line
from clipmatch.v1.media_pb2 import Extract, TimeRange
from clipmatch_services.common.descriptions import SPEECH_RATE
from clipmatch_services.features.describe import runtime

Span = tuple[float, float]  # seconds from the start of the extract

_WINDOW_SECONDS = 30.0  # what Whisper hears at once
_DETECTION = {"min_silence_duration_ms": 300, "speech_pad_ms": 200, "max_speech_duration_s": _WINDOW_SECONDS - 1}
_STEP_SAMPLES = 512  # for each of which the detector gives a probability
_SURE, MIN_SURE_SECONDS = 0.9, 0.2  # a note can pass for a voice for a moment, but seldom for a whole syllable
MAX_SUBTITLED_SHARE = 0.8  # of a span of speech, above which it is not listened to
# Whisper's own defaults, by which it judges that a window holds no speech, or that it has begun to repeat itself.
_DECODING = {"temperature": 0.0, "no_speech_threshold": 0.6, "logprob_threshold": -1.0, "max_new_tokens": 224}
MAX_COMPRESSION_RATIO = 2.4


class SpeechModel:
    def __init__(self, folder: Path, threads: int) -> None:
        self._threads = threads
        self._detector = silero_vad.load_silero_vad(sequence=True)
        if transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False).model_type != "whisper":
            raise ValueError("it is not a Whisper model")
        self._model = runtime.load(transformers.WhisperForConditionalGeneration, folder)
        self._processor = transformers.WhisperProcessor.from_pretrained(folder)

    def language_options(self, language: str) -> dict[str, Any]:
        code = TO_LANGUAGE_CODE.get(language.lower(), language.lower())
        known = getattr(self._model.generation_config, "lang_to_id", None)  # None if it knows English alone
        if code and not (code in LANGUAGES and (f"<|{code}|>" in known if known else code == "en")):
            raise InvalidInputError(
                f"The model does not know the language {language[:40]!r}. Write it as fr or french.", "BAD_LANGUAGE"
            )
        return {"language": code or None, "task": "transcribe"} if known else {}

    def lines(self, extract: Extract, language: str, subtitled: Sequence[TimeRange]) -> Iterator[list[Line]]:
        """Those of one window at a time, so that the caller can give up in between."""
        samples = np.frombuffer(extract.samples, "<i2").astype(np.float32) / np.float32(32768)
        spans = list(self._voiced(samples))
        covered = [(each.start - extract.start, each.end - extract.start) for each in subtitled]
        spans = [span for span in spans if _length(_within(covered, span)) <= MAX_SUBTITLED_SHARE * _length([span])]
        for window in _windows(spans):
            yield [
                Line(start=extract.start + start, end=extract.start + end, text=text)
                for start, end, text in self._transcribe(samples, window, language)
            ]

    def _voiced(self, samples: NDArray[np.float32]) -> Iterator[Span]:
        odds = self._detector.audio_forward(samples)
        for span in silero_vad.get_speech_timestamps_from_probs(odds, audio_length_samples=len(samples), **_DETECTION):
            own = odds[span["start"] // _STEP_SAMPLES : span["end"] // _STEP_SAMPLES]
            if np.count_nonzero(own >= _SURE) * _STEP_SAMPLES >= MIN_SURE_SECONDS * SPEECH_RATE:
                yield span["start"] / SPEECH_RATE, span["end"] / SPEECH_RATE

    def _transcribe(
        self, samples: NDArray[np.float32], spans: Sequence[Span], language: str
    ) -> Iterator[tuple[float, float, str]]:
        origin = spans[0][0]
        speech = np.zeros_like(samples)
        for start, end in spans:
            speech[_part(start, end)] = samples[_part(start, end)]
        with runtime.inferring(self._threads):
            inputs = self._processor.feature_extractor(
                speech[_part(origin, spans[-1][1])],
                sampling_rate=SPEECH_RATE,
                return_tensors="pt",
                return_attention_mask=True,
            ).to(self._model.device, self._model.dtype)
            output = self._model.generate(
                **inputs, return_timestamps=True, return_segments=True, **_DECODING, **self.language_options(language)
            )
        before = ""
        for segment in output["segments"][0]:
            text = self._processor.decode(segment["tokens"], skip_special_tokens=True).strip()
            # Whisper lets a sentence run on through a pause, so its times are trimmed to where a voice was heard.
            heard = _within(spans, (origin + float(segment["start"]), origin + float(segment["end"])))
            if heard and words(text) and text != before and not _is_repetitive(text):
                heard = [span for span in heard if _length([span]) > _DETECTION["speech_pad_ms"] / 500] or heard
                yield heard[0][0], heard[-1][1], text
            before = text


def _windows(spans: Sequence[Span]) -> Iterator[list[Span]]:
    window: list[Span] = []
    for span in spans:
        if window and span[1] - window[0][0] > _WINDOW_SECONDS:
            yield window
            window = []
        window.append(span)
    if window:
        yield window


def _within(spans: Sequence[Span], bounds: Span) -> list[Span]:
    first, last = bounds
    return [(max(start, first), min(end, last)) for start, end in spans if max(start, first) < min(end, last)]


def _length(spans: Sequence[Span]) -> float:
    return sum(end - start for start, end in spans)


def _part(start: float, end: float) -> slice:
    return slice(round(start * SPEECH_RATE), round(end * SPEECH_RATE))


def _is_repetitive(text: str) -> bool:
    return len(text.encode()) > MAX_COMPRESSION_RATIO * len(zlib.compress(text.encode()))
