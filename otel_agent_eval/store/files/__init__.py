"""The files beneath the views: how they are written, merged, checked and deleted."""
