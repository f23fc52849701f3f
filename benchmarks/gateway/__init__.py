"""What the gateway costs a call, and what it saves a prompt."""
