"""From a data set to a fitted model and a fitted method."""
