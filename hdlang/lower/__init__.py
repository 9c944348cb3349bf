"""Binding a specification to data, which gives the IR and the layout."""
