# docker compose -f docker-compose.yml -f deploy/compose.gpu.yml up
x-gpu: &gpu
  resources:
    reservations:
      devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

services:
  trainer:
    build:
      args: { TORCH_INDEX: "" }
    environment:
      SOCIALJGCF_DEVICE: cuda
    deploy: *gpu

  api:
    build:
      target: serve-gpu
    deploy: *gpu
