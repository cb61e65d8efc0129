"""Emulated networks between a server's namespace and a client's."""
