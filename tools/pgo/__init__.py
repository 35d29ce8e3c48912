"""Profile-guided optimisation of a linked guest. docs/building.md says what it does and why."""
