"""Frames and targets in, their checks, and fold schemes."""
