"""From a trained ONNX model to a fully convolutional one."""
