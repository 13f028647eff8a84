"""Documents and their labels: reading them from files, screening them and splitting them into parts."""
