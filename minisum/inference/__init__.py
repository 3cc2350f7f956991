"""From a checkpoint and a document to a result: sentence selection, beam search, long documents and scoring."""
