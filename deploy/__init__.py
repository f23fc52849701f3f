"""Deployment files, and the programs that run and check them on one machine."""
