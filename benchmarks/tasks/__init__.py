"""Whether an agent can finish tasks of several steps among hundreds of tools, and what its prompts cost."""
