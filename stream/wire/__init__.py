"""Bytes to the core's types and back: events, files, journal records, checkpoints."""
