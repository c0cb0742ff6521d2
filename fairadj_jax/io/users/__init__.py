"""Users to profile: their behaviour, which models see, and their labels and groups, which models do not."""
