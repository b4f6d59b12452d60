"""What of a job's own text may be recorded: only what is known to be safe."""
