"""From a YAML file to cells."""
