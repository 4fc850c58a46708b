"""The commands as Python functions: the one layer that joins computation to side effects."""
