"""The player of tapes, and the kernels that move and scan columns and masks."""
