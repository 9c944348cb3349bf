"""Tables, graphs and matrices, from files and from Python objects."""
