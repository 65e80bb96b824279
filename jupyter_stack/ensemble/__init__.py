"""The level-one frame, metalearners, metrics and the verdict."""
