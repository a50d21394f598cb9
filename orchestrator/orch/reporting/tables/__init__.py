"""Tables, in words and in each format."""
