"""Story vectors and retrieval: term weighting, inverted index, k-NN graph and relevance models."""
