"""What outlives a command: output folders, Orbax checkpoints and MLflow runs."""
