"""Tell which text the English model can't read, and encode it with a second model that is mapped into its space."""
