"""Records what timm's own MobileNetV3 makes of a fixed input: pip install timm; python -m tests.features.reference"""

from pathlib import Path

import numpy as np

OUTPUTS = Path(__file__).with_name("reference.npz")


def picture():
    return np.sin(np.arange(3 * 64 * 64) ** 1.2 / 40).reshape(1, 3, 64, 64).astype(np.float32)


if __name__ == "__main__":
    import timm
    import torch

    model = timm.create_model("mobilenetv3_small_100.lamb_in1k", pretrained=True).eval()
    with torch.inference_mode():
        x, stages = model.bn1(model.conv_stem(torch.from_numpy(picture()))), []
        for stage in model.blocks:
            x = stage(x)
            stages.append(x.numpy())
    np.savez_compressed(OUTPUTS, *stages[-4:])
