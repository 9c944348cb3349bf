"""Samplers. Each takes the IR and returns draws and sampler statistics, nothing else."""
