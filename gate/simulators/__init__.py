"""The simulators that ship with Turnout. Each is imported only by the worker that runs it."""
