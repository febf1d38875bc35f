"""The compute device and its floating-point precision."""

import os
from dataclasses import dataclass

import numpy as np
import torch

# oneDNN and its wrapper each cache 1,024 compiled matrix products. Our shapes rarely repeat, so the entries
# only fragment the heap, by gigabytes. Both read their variable at the first product.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "32")
os.environ.setdefault("LRU_CACHE_CAPACITY", "32")


@dataclass(frozen=True)
class Device:
    """A torch device, and whether matrix products on it run in bfloat16."""

    torch_device: torch.device
    bf16: bool

    @classmethod
    def select(cls, precision: str = "auto") -> Device:
        """Select CUDA if it is available. `precision="auto"` selects bf16 if the hardware supports it."""
        if torch.cuda.is_available():
            device_type = "cuda"
            supports_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
            # cuDNN's attention, the default on an H100, is compiled again for each sequence length.
            torch.backends.cuda.enable_cudnn_sdp(False)
        else:
            device_type = "cpu"
            capabilities = torch.cpu.get_capabilities()
            supports_bf16 = any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))
        return cls(torch.device(device_type), supports_bf16 if precision == "auto" else precision == "bf16")

    @property
    def is_cpu(self) -> bool:
        """Whether the device is the CPU."""
        return self.torch_device.type == "cpu"

    def autocast(self) -> torch.autocast:
        """Return a context manager that applies the device's precision."""
        return torch.autocast(self.torch_device.type, torch.bfloat16, enabled=self.bf16)

    def to_tensor(self, array: np.ndarray) -> torch.Tensor:
        """Return `array` as a tensor on the device, without synchronizing with it."""
        return copy_to_device(array, self.torch_device)

    def __str__(self) -> str:
        return f"{self.torch_device.type} in {'bf16' if self.bf16 else 'fp32'}"


def copy_to_device(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """Copy `array` to `device` asynchronously. On the CPU, a contiguous array is shared and not copied."""
    tensor = torch.from_numpy(np.ascontiguousarray(array))
    return tensor if device.type == "cpu" else tensor.pin_memory().to(device, non_blocking=True)
