"""The gate's safety, recovery, speed and training signal: `make bench-gate`."""
