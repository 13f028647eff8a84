"""Find, score, read and write the trees of Rhetorical Structure Theory."""
