"""What `describe` takes and returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field

PICTURES, SPEECH, TEXT = "pictures", "speech", "text"
DEFAULT_MODELS = {PICTURES: "google/siglip-base-patch16-224", SPEECH: "openai/whisper-base", TEXT: "rapidocr"}
MODEL_OPTIONS = {PICTURES: "--picture-model", SPEECH: "--speech-model", TEXT: "--text-model"}
MAX_DESCRIPTION_LENGTH = 500  # characters; a model reads only the first 50 words or so


@dataclass(frozen=True)
class Described:
    """What was done for one source, or in a dry run, what would be. Identical files count once."""

    source: str  # pictures, speech or text
    model: str
    revision: str
    download_bytes: int  # of the model, where it was not on the machine
    videos: int
    duration: float  # of those videos together
    from_keyframes: tuple[str, ...] = ()  # those whose text was read without their file, so that only large text counts
    without_file: tuple[str, ...] = ()  # the videos whose speech is left undone, since their file is not at hand
    failed: Mapping[str, str] = field(default_factory=dict)  # the cause, by video

    @property
    def download_notice(self) -> str:
        """Empty if nothing is downloaded."""
        size = f"{self.download_bytes / 1e6:,.0f} MB"
        return f"{self.model} ({size}) will be downloaded from the Hugging Face Hub." if self.download_bytes else ""
