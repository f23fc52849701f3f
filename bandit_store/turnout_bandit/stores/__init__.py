"""Where state is kept. Nothing here knows what is learned."""
