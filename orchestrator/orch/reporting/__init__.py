"""Tables and figures, generated from MLflow."""
