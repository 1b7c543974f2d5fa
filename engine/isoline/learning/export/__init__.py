"""Export of a trained network as a bundle of ONNX graphs."""
