"""The Python kernel of the native tiers."""
