"""Instrument and array files to records, and back."""
