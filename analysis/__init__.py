"""Arrays in, arrays and figures out: designs, emulators, likelihood, samplers, validation and the report."""
