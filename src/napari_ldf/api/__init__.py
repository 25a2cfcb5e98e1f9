"""The public functions: each checks its input and runs one engine."""
