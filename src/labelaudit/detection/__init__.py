"""Finding wrong labels: features, leave-one-out scorers, the fitted model and its findings."""
