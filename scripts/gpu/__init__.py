"""The parts of gpu_check.py. Only the steps `slice` and `peer` need third-party packages."""
