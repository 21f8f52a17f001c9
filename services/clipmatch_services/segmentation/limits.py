"""What the service refuses. Each limit is above what users really bring; docs/files.md states them."""

from dataclasses import dataclass, replace
from typing import Self

from clipmatch.errors import InvalidInputError

GIB = 2**30


@dataclass(frozen=True)
class Limits:
    pixels: int = 16384 * 8192  # twice 8K each way, or a photo of 134 megapixels
    seconds: float = 7 * 24 * 3600.0
    frames_per_second: int = 1000  # a chunk's frames are held together
    upload_bytes: int = 256 * GIB  # two hours of ProRes 422 HQ at 1080p take 200 GB
    spool_bytes: int = 512 * GIB  # of all uploads at once
    spare_disk_bytes: int = GIB // 4  # the spool never fills its disk
    worker_bytes: int = 4 * GIB
    stall_seconds: float = 60.0  # without reading or answering
    waiting_files: int = 32

    def within(self, memory_bytes: float, scratch_bytes: float) -> Self:
        """These limits in a container. A worker gets half of its memory, so that one heavy file fails alone."""
        return replace(
            self,
            worker_bytes=int(min(self.worker_bytes, memory_bytes / 2)),
            spool_bytes=int(min(self.spool_bytes, scratch_bytes)),
            upload_bytes=int(min(self.upload_bytes, scratch_bytes)),
        )

    def check_picture(self, width: int, height: int) -> None:
        if width * height > self.pixels:
            raise InvalidInputError(
                f"its picture is {width}x{height}, and the limit is {self.pixels // 10**6} megapixels; scale it down",
                "PICTURE_TOO_LARGE",
            )

    def check_duration(self, seconds: float) -> None:
        if seconds > self.seconds:
            raise InvalidInputError(
                f"it lasts longer than the limit of {self.seconds / 3600:g} hours; split it", "TOO_LONG"
            )


LIMITS = Limits()
