"""The front end of `hotloop.jit`, where it differs from that of `vectorize`."""
