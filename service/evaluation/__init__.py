"""Queries whose right tools are known: reading them from a file, and scoring rankings against them."""

from service.evaluation.queries import LabelledQuery, read_queries
from service.evaluation.scoring import DEPTH, Confusion, Scores, confusions, score

__all__ = ["DEPTH", "Confusion", "LabelledQuery", "Scores", "confusions", "read_queries", "score"]
