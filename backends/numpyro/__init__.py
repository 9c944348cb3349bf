"""NUTS through NumPyro and JAX."""
