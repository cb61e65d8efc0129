"""One reader for each load generator. A module put here is found and tried on every file."""
