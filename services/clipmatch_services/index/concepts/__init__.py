"""The inverted index of concepts, and the operators on its time ranges."""
