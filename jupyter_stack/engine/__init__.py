"""The runtime: fingerprints, the store, and the workers that run fits."""
