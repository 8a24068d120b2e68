"""What the speed benchmarks share: taking turns, medians, the machine's matrix rate, and the table."""

import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def run(*command: object) -> str:
    """Run a command and give what it printed. If it fails, end the benchmark with its complaint."""
    done = subprocess.run([str(part) for part in command], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(done.args)} failed:\n{done.stderr[-3000:]}")
    return done.stdout


def in_turn(contenders: Mapping[str, Callable[[], float]], repeats: int) -> dict[str, float]:
    """The median of each contender's reported seconds. They take turns, so that a slow spell falls on all alike."""
    rounds = [{name: measure() for name, measure in contenders.items()} for _ in range(repeats)]
    return {name: statistics.median(taken[name] for taken in rounds) for name in contenders}


def matrix_rate(device: str = "cpu", precision: str = "fp32") -> float:
    """The most multiply-adds a second that any of torch's libraries reaches here on a large square product."""
    import torch

    side = 8192 if device == "cuda" else 2048
    dtype = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}[precision]
    matrix = torch.randn(side, side, device=device, dtype=dtype)
    products: list[Callable[[], torch.Tensor]] = [lambda: matrix @ matrix]
    if device == "cpu" and torch.backends.mkldnn.is_available():
        products.append(lambda: torch.ops.mkldnn._linear_pointwise(matrix, matrix, None, "none", [], ""))

    def fastest(product: Callable[[], torch.Tensor]) -> float:
        # Reading a value waits for the GPU.
        return min(seconds(lambda: product()[0, 0].item()) for _ in range(8))

    return side**3 / min(map(fastest, products))


def machine(device: str = "cpu") -> str:
    """The hardware and torch's version, to stand beside the figures."""
    import torch

    info = Path("/proc/cpuinfo")
    names = [line for line in info.read_text().splitlines() if line.startswith("model name")] if info.exists() else []
    cpu = names[0].partition(":")[2].strip() if names else platform.machine()
    parts = [f"{cpu} ({torch.backends.cpu.get_cpu_capability()})", f"{torch.get_num_threads()} threads"]
    if device == "cuda":
        parts.insert(0, torch.cuda.get_device_name())
    return ", ".join([*parts, f"torch {torch.__version__}"])


def print_row(cells: Iterable[object], form: str = ".3g") -> None:
    """One row of a Markdown table, at once, so that a long benchmark shows its progress."""
    print(
        "|", " | ".join(f"{cell:{form}}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True
    )


def print_header(names: Sequence[str]) -> None:
    print_row(names)
    print_row(["---"] * len(names))
