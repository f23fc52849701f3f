"""Run a model: ONNX Runtime on the CPU, CUDA graphs on a GPU, and sentence-transformers for what those can't."""
