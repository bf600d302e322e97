"""The parts of `on_gpu.py`. Only `worker` and what it imports need PyTorch."""
