# Adds the first GPU: docker compose -f compose.yaml -f gpu.yaml up
services:
  streamd:
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu, compute, video, utility]}
