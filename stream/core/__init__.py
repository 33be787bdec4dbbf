"""The deterministic state machine: facts and clock readings in, commands out. Start at machine.py."""
