"""The compiled engine. It knows arrays and structs, and nothing of the layers above it."""
