"""A recipe turns the user's settings and a summary of the data into a `Spec`. There is one file for each paper."""
