"""Queries whose right tools are known: reading them from a file, and scoring rankings against them."""
