"""A driver for each contender, which runs in a process and an environment of its own."""
