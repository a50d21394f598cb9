"""Tables, generated from MLflow."""
