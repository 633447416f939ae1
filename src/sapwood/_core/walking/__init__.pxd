"""Takes rows down trees."""
