"""Tables: from a file's cells to typed columns, and from those to numbers. Importing any of it imports pandas."""
