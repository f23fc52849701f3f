"""Plumbing that the service and its three libraries all need. It imports only the standard library."""
