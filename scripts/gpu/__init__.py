"""The parts of scripts/gpu-check. Only the steps `slice` and `peer` need third-party packages."""
