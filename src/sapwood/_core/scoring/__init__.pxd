"""What a node's targets are, and what a cut of them is worth."""
