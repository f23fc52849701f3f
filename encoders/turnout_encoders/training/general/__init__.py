"""Train the general encoder, which is the default model: `make encoder`."""
