"""Many inputs: finding them, running a job on each, keeping the results."""
