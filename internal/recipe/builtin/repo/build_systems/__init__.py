"""Base classes for recipes, used when no configured repository has its own."""
