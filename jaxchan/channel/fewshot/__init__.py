"""What the statistical model and the transferred network are built from."""
