"""Labelled queries go through the router that serves, in simulated time, while tools fail or an agent picks."""
