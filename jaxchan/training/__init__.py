"""One training loop for every network, on one device or many."""
