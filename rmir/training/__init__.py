"""Training of the detector's classifiers on labeled stories, and tuning to a user's labels."""
