"""Read files, frames and Hub datasets into the row table."""
