"""Shot boundaries, camera motion and keyframes."""
