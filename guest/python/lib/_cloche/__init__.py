"""The Python side of the guest. Tracebacks leave out the frames of this package."""

from . import error_numbers

# Before any other module copies a number from `errno`.
error_numbers.use_those_of_linux()
