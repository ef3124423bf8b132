"""Story segmentation: splits a continuous transcript into stories."""
