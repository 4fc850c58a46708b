"""Captures of a link: simulators, a receiver, equalizers and scores."""
