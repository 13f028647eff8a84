"""A pretrained transformer that turns a whole text into one vector, through ONNX Runtime."""
