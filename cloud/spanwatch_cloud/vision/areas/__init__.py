"""Find spalls, exposed bars, leakage and an owner's own defects in a frame's colour overview."""
