"""The Gene Recommender, the methods that the papers compare with, and their consensus."""
