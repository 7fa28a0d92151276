"""Other libraries' models, the server and Spark."""
