# Puts the encoder on a GPU. The host needs the NVIDIA Container Toolkit.
services:
  encoder:
    build:
      args: {IMAGE: gpu}
    environment:
      TURNOUT_DEVICE: cuda # so that a missing GPU is an error, not a slow encoder
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
