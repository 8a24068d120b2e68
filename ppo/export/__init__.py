"""A filter as one ONNX file, which runs without PyTorch."""
