"""Speed and memory on a real Kafka. `make bench` runs it all; docs/performance.md has the method."""
