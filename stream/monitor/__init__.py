"""Metrics, health routes and log lines."""
