"""scikit-learn classifiers, their registry and their file format."""
