"""Constants that convert between units."""

HBARC = 0.1973269804
"""GeV fm."""

MILLIBARN = 0.1
"""fm^2."""
