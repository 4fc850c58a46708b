"""Every equalizer side by side, over the drive levels of one link."""
