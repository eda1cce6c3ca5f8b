"""What measures mean: change, condition, and whether one model beats another. No SQL."""
