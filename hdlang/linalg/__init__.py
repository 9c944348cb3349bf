"""Sparse Gaussian algebra that the compiler and the samplers share."""
