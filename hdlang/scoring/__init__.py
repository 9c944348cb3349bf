"""Proper scores of a fit's predictions, whatever backend made it."""
