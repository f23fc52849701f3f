"""Turnout in a loop of your own, on Anthropic's or OpenAI's API."""
