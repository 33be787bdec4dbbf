"""The service: intake, journal and owners, written against log.Log. docs/guarantees.md numbers its rules."""
