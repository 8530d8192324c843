"""Kernels and the tables they work on, for CPU threads and CUDA."""
