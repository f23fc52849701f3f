"""The local stack under steady load while its processes are killed, and its memory over a long run."""
