"""Rebuild what the package holds for other languages: the lexicon that tells them from English, and the map."""
