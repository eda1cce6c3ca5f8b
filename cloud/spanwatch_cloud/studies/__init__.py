"""The experiments of the two papers that spanwatch grew from, on any two folders of crops."""
