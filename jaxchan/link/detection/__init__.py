"""A learned model of the link, and the search for the symbols through it."""
