"""Tables that are not a row a pair or a row an item, and how each is made into one."""
