"""HTML and Markdown reports: an overview of a store, or a draft structured by an outline."""
