"""The neural network and its weights."""
