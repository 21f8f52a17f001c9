"""The features service: keyframes to descriptors."""
