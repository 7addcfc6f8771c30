"""A stand-in for the parts of Azure that a Slurm cluster uses."""
