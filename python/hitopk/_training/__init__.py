"""What the estimators fit with: features, the linear trainer, and its tuning."""
