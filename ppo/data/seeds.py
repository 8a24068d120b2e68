"""Independent random streams from one seed."""

from hashlib import sha256

import torch


def derive(seed: int, *purpose: object) -> int:
    # Torch's CPU generator keeps only 32 bits of a seed, so those must carry all of the purpose.
    return int.from_bytes(sha256(" ".join(map(str, (seed, *purpose))).encode()).digest()[:7])


def generator(seed: int, *purpose: object, device: torch.device | str = "cpu") -> torch.Generator:
    return torch.Generator(device).manual_seed(derive(seed, *purpose))
