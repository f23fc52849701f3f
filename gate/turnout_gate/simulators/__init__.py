"""The simulators that ship with Turnout. Those with heavy imports are loaded only by the worker that runs them."""
