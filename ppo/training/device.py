"""Choose the device and the precision from the hardware."""

import os
import warnings
from dataclasses import dataclass

import torch

from ppo.errors import PpoError
from ppo.runs.jobs import current_job_id
from ppo.study.schema import Hardware

_TYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_INSTALL = "pip install --force-reinstall 'torch<2.15' --index-url https://download.pytorch.org/whl/cu126"


@dataclass(frozen=True)
class Compute:
    device: torch.device
    precision: str

    def autocast(self) -> torch.autocast:
        enabled = self.precision != "fp32"
        return torch.autocast(self.device.type, _TYPES[self.precision] if enabled else None, enabled, False)

    @property
    def name(self) -> str:
        return torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else "cpu"


def choose(spec: Hardware) -> Compute:
    """bf16 where it is native, fp16 on a GPU without it (V100), else fp32."""
    if spec.device != "cpu" and _gpu(required=spec.device == "cuda"):
        native = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
        return Compute(torch.device("cuda", 0), native if spec.precision == "auto" else spec.precision)
    native = "bf16" if torch.cpu._is_avx512_bf16_supported() else "fp32"
    return Compute(torch.device("cpu"), native if spec.precision == "auto" else spec.precision)


def _gpu(required: bool) -> bool:
    """Whether there is a GPU to use. One that was asked for, or that torch cannot use, is never passed over."""
    allocated = int(os.environ.get("SLURM_GPUS_ON_NODE", 0)) > 0
    if current_job_id() and not (allocated or required or os.environ.get("CUDA_VISIBLE_DEVICES")):
        return False  # Where Slurm does not fence devices in, the cards that a CPU job sees are other people's.
    with warnings.catch_warnings(action="ignore"):  # the errors below say the same, with the way out
        if not torch.cuda.is_available():
            if required or allocated:
                raise PpoError(
                    f"a GPU was asked for, but torch {torch.__version__} sees none: install a CUDA build "
                    f"({_INSTALL}), or set training.device to cpu"
                )
            return False
        major, minor = torch.cuda.get_device_capability()
        if not has_kernels(10 * major + minor, torch.cuda.get_arch_list()):
            raise PpoError(
                f"torch {torch.__version__} has no kernels for the {torch.cuda.get_device_name()}: {_INSTALL}"
            )
    return True


def has_kernels(capability: int, built_for: list[str]) -> bool:
    """Machine code runs within its major version; PTX is compiled for anything newer.

    >>> has_kernels(70, ["sm_75", "sm_80", "compute_120"]), has_kernels(89, ["sm_75", "sm_86"])
    (False, True)
    """
    targets = [(kind, int(number.rstrip("af"))) for kind, _, number in (arch.partition("_") for arch in built_for)]
    return any(n <= capability and (kind == "compute" or n // 10 == capability // 10) for kind, n in targets)
