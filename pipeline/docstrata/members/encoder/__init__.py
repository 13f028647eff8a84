"""A pretrained transformer turns a whole text into one vector, through ONNX Runtime."""
