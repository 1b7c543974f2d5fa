"""Model bundles, the inputs of their graphs, and inference with ONNX Runtime."""
