"""What the gateway offers: its servers' tools, prompts and resources, under the names that agents see."""
