"""Work that takes many fits: cross-validation, simulation studies and calibration."""
