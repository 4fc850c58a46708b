"""Models that turn received samples into symbols, one method a file."""
