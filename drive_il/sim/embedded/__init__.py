"""The built-in simulator: many worlds at once, in compiled kernels."""
