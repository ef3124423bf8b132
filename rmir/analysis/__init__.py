"""Text analysis: normalization, word segmentation, tokenization, stemming and stop words."""
