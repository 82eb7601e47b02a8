"""Playing agents against each other, and reporting what happened."""
