"""When a figure of live traffic shifted, and what explains it."""
