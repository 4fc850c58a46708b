"""Channel models and equalizers from a few measurements, by transfer learning in JAX."""

__version__ = "0.1.0"
