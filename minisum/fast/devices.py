"""Which device to run on, and in which precision."""

import torch

from minisum.messages import UserError, notice


def pick_device(name: str | None) -> torch.device:
    """The named device; by default CUDA where there is one."""
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError):
        raise UserError(f"the device {name!r} is not available here; use --device cpu") from None
    return device


def has_bf16(device: torch.device) -> bool:
    """Whether the hardware itself multiplies in bf16. Emulated, it is many times slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())


def pick_precision(asked: str | None, device: torch.device, training: bool) -> str:
    """bf16 where the hardware has it, except that inference on a CPU is exact unless asked otherwise."""
    choices = ("fp32", "bf16") if training else ("fp32", "bf16", "int8")
    if asked is None:
        return "bf16" if has_bf16(device) and (training or device.type == "cuda") else "fp32"
    if asked not in choices:
        raise UserError(f"--precision must be one of {', '.join(choices)}, not {asked!r}")
    if asked == "int8" and device.type != "cpu":
        raise UserError("--precision int8 is for CPUs; add --device cpu, or use bf16")
    if asked == "bf16" and not has_bf16(device):
        notice("This hardware has no bf16 arithmetic, so fp32 is faster here: using fp32.")
        return "fp32"
    return asked
