"""Story link detection: decides whether two stories discuss the same topic."""
