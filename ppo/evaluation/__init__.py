"""Score the chosen models on data that chose nothing, and say what was found."""
