"""The kernels of `Partners`: seats, proposals and the table of partnerships."""
