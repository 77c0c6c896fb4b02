"""Reading and writing ONNX, without torch."""
