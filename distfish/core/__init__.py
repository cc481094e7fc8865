"""The types that every layer shares: tasks, tissues, genes, schemas, diagnostics and errors."""
