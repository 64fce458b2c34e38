"""Finding wrong labels: preparing features, views and calibration."""
