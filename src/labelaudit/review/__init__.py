"""Keys, review sheets and decisions, and carrying decisions out."""
