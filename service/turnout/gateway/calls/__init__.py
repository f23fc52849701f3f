"""Runs a tool call, and records how it went."""
