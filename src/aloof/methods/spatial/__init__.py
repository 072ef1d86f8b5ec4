"""Values that are wrong for their surroundings."""
