"""Programs that time other sandboxes, each in a process of its own."""
