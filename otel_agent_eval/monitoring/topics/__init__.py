"""Groups the records' questions by meaning. Only `updating` may be imported without the extra."""
