"""The native backend: a joint update of variances and effects, in NumPy, with nothing to compile."""
