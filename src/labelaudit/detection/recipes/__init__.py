"""What each kind of label puts into the calibrated fit."""
