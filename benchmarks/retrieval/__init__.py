"""Ranking, conversations, languages, skills and `match` on public sets, beside the searches of FastMCP and Ratel."""
