"""Real servers and real `panelsift` processes on free loopback ports, for tests and benchmarks."""
