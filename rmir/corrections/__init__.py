"""User corrections (`merge`, `move`, `rename`) and explanations of the detector's decisions."""
