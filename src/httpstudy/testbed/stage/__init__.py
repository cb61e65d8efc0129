"""What a load is put on: the machine, and for each run a fresh network and a fresh server."""
