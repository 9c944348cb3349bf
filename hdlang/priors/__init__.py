"""Laws for variances and for their splits."""
