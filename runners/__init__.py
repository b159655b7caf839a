"""Parameters and a seed in, observables out. `registry.load_model` is the way in."""
