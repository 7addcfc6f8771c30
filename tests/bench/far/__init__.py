"""What remote.py measures, on the head node of a sandbox. measure.py lists the parts."""
