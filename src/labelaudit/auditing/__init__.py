"""From a raw table to an `Audit`."""
