"""Programs that write files of this repository from code. `make generate` runs them."""
