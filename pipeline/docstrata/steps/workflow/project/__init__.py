"""Make a DVC project, and read its experiments, through the commands of git and DVC."""
