# Gives the worker nvidia-smi, so that the track page can show the GPU model and driver version.
services:
  worker:
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu, utility]}]
