"""MicroPython never evaluates annotations."""

annotations = True
