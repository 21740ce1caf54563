# Add with a second -f to run the backend on an NVIDIA GPU.
services:
  backend:
    build:
      args:
        TORCH_BUILD: cu130
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
