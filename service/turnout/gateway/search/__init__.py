"""Finds tools for a query, and words the reply for the agent."""
