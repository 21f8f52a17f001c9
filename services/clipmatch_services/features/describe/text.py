"""Reads the text in a frame, with RapidOCR."""

from pathlib import Path

import cv2
import onnxruntime
import rapidocr

from clipmatch.concepts.words import words
from clipmatch.v1.descriptions_pb2 import Line
from clipmatch.v1.media_pb2 import Extract
from clipmatch_services.common.pictures import Box, decode_jpeg
from clipmatch_services.features.describe.layout import captions

MIN_SCORE = 0.8  # below it, most readings are of logos and patterns
MIN_CHARACTERS = 2
MIN_SIDE = 512  # pixels; a smaller frame is enlarged, as the detector misses letters that are only a few pixels high
MAX_SIDE = 1280
_GRID_PIXELS = 32  # the detector takes no picture that is narrower


class TextModel:
    def __init__(self, folder: Path, threads: int) -> None:
        recogniser = min(folder.glob("*rec*.onnx"))
        characters = min(folder.glob("*.txt"), default=None)
        session = onnxruntime.InferenceSession(recogniser, providers=["CPUExecutionProvider"])
        if not (characters or "character" in session.get_modelmeta().custom_metadata_map):
            raise ValueError("it needs its characters, in a .txt file")  # or RapidOCR would download some
        engine = "EngineConfig.onnxruntime"
        self._reader = rapidocr.RapidOCR(
            params={
                "Global.log_level": "critical",
                "Global.use_cls": False,  # text on a screen is not upside down
                "Global.text_score": MIN_SCORE,
                "Det.model_path": str(min(folder.glob("*det*.onnx"))),
                "Det.limit_type": "max",
                "Det.limit_side_len": MAX_SIDE,
                "Rec.model_path": str(recogniser),
                "Rec.rec_keys_path": characters and str(characters),
                f"{engine}.intra_op_num_threads": threads,
                f"{engine}.enable_cpu_mem_arena": True,
                f"{engine}.use_cuda": "CUDAExecutionProvider" in onnxruntime.get_available_providers(),
            }
        )

    def lines(self, extract: Extract) -> list[Line]:
        frame = decode_jpeg(extract.jpeg)
        scale = max(MIN_SIDE / max(frame.shape[:2]), 1)
        frame = cv2.resize(frame, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)  # type: ignore[assignment]
        below, beside = (max(_GRID_PIXELS - side, 0) for side in frame.shape[:2])
        read = self._reader(cv2.copyMakeBorder(frame, 0, below, 0, beside, cv2.BORDER_REPLICATE))
        if not getattr(read, "txts", None):
            return []
        boxes = [Box(*corners.min(axis=0).tolist(), *corners.max(axis=0).tolist()) for corners in read.boxes]
        return [
            Line(start=extract.start, end=extract.end, text=text)
            for text in captions(list(zip(boxes, read.txts, strict=True)))
            if len("".join(words(text))) >= MIN_CHARACTERS
        ]
