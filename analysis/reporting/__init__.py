"""The report, and the other figures. None uses pyplot's state, so they draw alike on any machine."""
