"""`xref.fuzz`: a search for the shapes, layouts and data on which a kernel fails."""
