"""Constants that convert between units."""

HBARC = 0.1973269804
"""GeV fm."""

MILLIBARN = 0.1
"""fm^2."""

NUCLEON_MASS = 0.939
"""GeV, the mean of proton and neutron."""
