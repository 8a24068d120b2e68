"""The energy counters of the GPU (NVML) or the processor (RAPL), where they can be read."""

from contextlib import suppress
from pathlib import Path

import torch


def joules(device: torch.device) -> float | None:
    """A running total for the whole card or processor, whoever uses it. None where there is no counter."""
    if device.type == "cuda":
        with suppress(Exception):  # A card or a driver may have no counter.
            import pynvml

            pynvml.nvmlInit()
            card = pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{torch.cuda.get_device_properties(device).uuid}")
            return pynvml.nvmlDeviceGetTotalEnergyConsumption(card) / 1e3
        return None
    with suppress(OSError):
        counters = list(Path("/sys/class/powercap").glob("intel-rapl:?/energy_uj"))
        return sum(int(counter.read_text()) for counter in counters) / 1e6 if counters else None
    return None


class Meter:
    """Adds up the counter's steps, since RAPL's wraps within minutes."""

    def __init__(self, device: torch.device) -> None:
        self.device, self.last = device, joules(device)

    def add_to(self, total: float | None) -> float | None:
        if self.last is None or (now := joules(self.device)) is None:
            return total
        step, self.last = max(now - self.last, 0.0), now
        return (total or 0.0) + step
