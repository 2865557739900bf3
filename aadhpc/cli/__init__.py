"""Arguments, printing and exit codes. Commands import numerical libraries only once they run."""
