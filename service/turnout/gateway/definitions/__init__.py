"""What a server says of its tools stands as it was accepted, until a person accepts a change."""
