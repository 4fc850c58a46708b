"""Models that are fitted to profiles and draw new ones, one method a file."""
