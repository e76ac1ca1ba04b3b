"""Events, and how predictions and labels meet by id."""
