"""Simulators: circuits and angles go in, and states come out. Nothing here knows about a model."""
