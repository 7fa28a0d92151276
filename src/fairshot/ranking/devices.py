"""PyTorch's devices."""

from typing import TYPE_CHECKING

from fairshot.errors import FairshotError, require

if TYPE_CHECKING:
    import torch


def torch_device(name: str) -> torch.device:
    """The device of this name. `auto` is a GPU where there is one."""
    require("torch", "neural")
    import torch

    gpus = torch.cuda.device_count()
    try:
        device = torch.device(("cuda" if gpus else "cpu") if name == "auto" else name)
    except RuntimeError:
        raise FairshotError(f"There is no device named {name!r}. Try cpu or cuda.") from None
    if device.type != "cpu" and (device.type != "cuda" or (device.index or 0) >= gpus):
        raise FairshotError(f"PyTorch finds no device {name} here. It sees {gpus} CUDA GPUs.")
    return device
