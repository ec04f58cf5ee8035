"""The parts of a panel search that concern its spec and its result."""
