"""Text to vectors to the top K tools."""
