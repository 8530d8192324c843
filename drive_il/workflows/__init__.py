"""What train, evaluate and collect do, for the command line and Python alike."""
