"""A file for each topic of the rulebook, with what is legal beside what it does."""
