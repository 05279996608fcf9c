"""Model inference: send a request per fixture, and log the responses."""
