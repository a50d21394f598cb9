"""Networks and their pre-trained weights."""
