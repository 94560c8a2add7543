"""The fast way of running a network, and the check that it gives the same answers."""
