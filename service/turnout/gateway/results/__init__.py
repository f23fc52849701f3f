"""Results that are too long for a prompt: cut, kept for their caller, and read on."""
