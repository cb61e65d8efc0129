"""perf, pmap, lsof and /proc, each over all the processes of a server."""
