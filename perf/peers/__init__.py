"""hotloop timed beside the libraries that its users would otherwise pick: ``python -m perf.peers``."""
