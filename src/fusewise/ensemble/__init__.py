"""From models to fusion."""
