"""Ways of saying how well a row fits each label, each with an exact leave-one-out."""
