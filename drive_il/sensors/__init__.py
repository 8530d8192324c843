"""What a seat can observe, each a function of a World."""
