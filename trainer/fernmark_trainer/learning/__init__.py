"""Learning the stages of a cascade."""
