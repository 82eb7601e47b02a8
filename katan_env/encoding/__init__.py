"""Between a state and what one seat may know of it."""
