"""Admission: try an action on a fork of a simulator, and admit it only if no constraint gets worse."""
