"""From observations to decisions: the procedures, the stages, and what runs them."""
