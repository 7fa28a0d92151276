"""Ids, interactions, the catalogue, vectors, splits and published data sets."""
