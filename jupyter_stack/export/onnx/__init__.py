"""A whole stack as one ONNX graph. Only `runner` is needed to predict, and it imports only onnxruntime."""
