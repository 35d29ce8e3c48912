"""Makes the packages that run on other machines. docs/internals/packages.md describes them."""
