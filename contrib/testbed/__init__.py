"""A Slurm cluster in Linux namespaces: the parts of contrib/sandbox."""
