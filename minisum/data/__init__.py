"""From files to documents, and from documents to what a model reads."""
