"""Real servers, each on loopback or in a network namespace of its own."""
