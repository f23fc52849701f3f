"""Who is calling, and what they may do: callers, tokens, teams and the approver's key."""
