"""Run a model: ONNX Runtime on the CPU, CUDA graphs on a GPU, and sentence-transformers for what those can't."""

from turnout_encoders.runtimes.embedder import load_embedders

__all__ = ["load_embedders"]
