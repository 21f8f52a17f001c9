"""How a model of the Transformers library is loaded and run: on a GPU if there is one, in the quickest precision."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers

_BFLOAT16_FEATURES = ("avx512_bf16", "amx_bf16")  # without one of them, bfloat16 is slower than float32


def load(kind: Any, folder: Path) -> Any:
    """`kind` is a class of models. No code of the model's own is ever run."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if device := torch.accelerator.current_accelerator(check_available=True):
        precision = torch.float16
    else:
        features = torch.cpu.get_capabilities()
        precision = torch.bfloat16 if any(map(features.get, _BFLOAT16_FEATURES)) else torch.float32
    model = kind.from_pretrained(folder, dtype=precision, use_safetensors=True, trust_remote_code=False)
    return model.to(device or "cpu").eval()


@contextmanager
def inferring(threads: int) -> Iterator[None]:
    torch.set_num_threads(threads)  # it holds for the calling thread, and calls come on any
    with torch.inference_mode():
        yield
