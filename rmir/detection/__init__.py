"""Event and topic clustering: the single pass, the retrospective pass and their classifiers.

Every function takes and returns arrays; none reads a store or a file of stories. A row is an index
into `vectors`, and a cluster's label is its first row.
"""
