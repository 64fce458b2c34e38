"""From raw columns of numbers to the features that the scorers work on."""
