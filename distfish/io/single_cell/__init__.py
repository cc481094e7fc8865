"""Read sparse matrices of cells × genes in chunks, and split them into cell types."""
