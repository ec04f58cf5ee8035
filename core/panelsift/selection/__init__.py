"""Ways to choose features, each as a recipe."""
