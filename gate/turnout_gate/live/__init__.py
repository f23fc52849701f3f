"""Live systems: their snapshots, leases, decisions and log."""
