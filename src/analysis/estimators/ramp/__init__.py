"""Where a server saturates, from one run whose load rises."""
