"""Read bulk expression matrices in any format, and split them into tissues."""
