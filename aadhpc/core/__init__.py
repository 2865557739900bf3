"""Values, configuration, errors and file handling that every other folder shares."""
