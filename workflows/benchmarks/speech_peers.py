"""Published speech networks, from their authors' checkouts, as functions on samples at 16 kHz."""

import runpy
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

Method = Callable[[np.ndarray], np.ndarray]


def pretrained(checkout: Path, module: str, name: str, device: str) -> torch.nn.Module:
    """With the weights that its authors trained on DNS3, which holds none of VoiceBank-DEMAND's test set."""
    model = runpy.run_path(str(checkout / f"{module}.py"))[name]()
    model.load_state_dict(torch.load(checkout / "checkpoints" / "model_trained_on_dns3.tar", "cpu")["model"])
    return model.eval().requires_grad_(False).to(device)


def gtcrn(checkout: Path, device: str = "cpu") -> Method:
    model, window = pretrained(checkout, "gtcrn", "GTCRN", device), torch.hann_window(512, device=device).sqrt()

    def enhanced(noisy: np.ndarray) -> np.ndarray:
        rows = torch.from_numpy(noisy).to(device).view(-1, noisy.shape[-1])
        spectrum = torch.view_as_real(torch.stft(rows, 512, 256, 512, window, return_complex=True))
        result = torch.view_as_complex(model(spectrum).contiguous())
        return torch.istft(result, 512, 256, 512, window, length=noisy.shape[-1]).view(noisy.shape).cpu().numpy()

    return enhanced


def ul_unas(checkout: Path, device: str = "cpu") -> Method:
    model = pretrained(checkout, "ulunas", "ULUNAS", device)

    def enhanced(noisy: np.ndarray) -> np.ndarray:
        return model(torch.from_numpy(noisy).to(device).view(-1, noisy.shape[-1])).view(noisy.shape).cpu().numpy()

    return enhanced


def dtln(checkout: Path) -> Method:
    """Its two ONNX models, on frames of 512 samples every 128, with their delay taken out."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    stages = [onnxruntime.InferenceSession(checkout / "pretrained_model" / f"model_{n}.onnx", options) for n in (1, 2)]
    names = [[port.name for port in stage.get_inputs()] for stage in stages]

    def enhanced(noisy: np.ndarray) -> np.ndarray:
        padded, states = np.pad(noisy, (384, 512)), [np.zeros((1, 2, 128, 2), np.float32)] * 2
        total = np.zeros_like(padded)

        def step(stage: int, values: np.ndarray) -> np.ndarray:
            inputs = values.astype(np.float32)[None, None], states[stage]
            result, states[stage] = stages[stage].run(None, dict(zip(names[stage], inputs, strict=True)))
            return result[0, 0]

        for start in range(0, len(padded) - 511, 128):
            spectrum = np.fft.rfft(padded[start : start + 512])
            total[start : start + 512] += step(1, np.fft.irfft(spectrum * step(0, abs(spectrum))))
        return total[384 : 384 + len(noisy)]

    return enhanced
