"""Ranking quality on four public sets, beside the searches of FastMCP and Ratel."""
