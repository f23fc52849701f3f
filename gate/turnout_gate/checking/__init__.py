"""Trying an action and judging it, with nothing stored."""
