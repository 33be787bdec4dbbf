"""Appliers: the reconciler, and one file for each scheduler. docs/architecture.md says how to add one."""
