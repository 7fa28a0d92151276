"""Tables in and out: ids, interactions, the catalogue, vectors and lists."""
