"""Which rows of an export are likes. The rule is chosen from profiles of the columns, so Spark shares it."""
