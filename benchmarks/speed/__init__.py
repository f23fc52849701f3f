"""How fast routing is, against a plain FastAPI, sentence-transformers and FAISS service."""
