"""One reader for each probe of a server. A module put here is found and tried on every file."""
