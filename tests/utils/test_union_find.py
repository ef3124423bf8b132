"""Connected components, against SciPy's."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

from rmir.utils.union_find import label_components

NODE_COUNT = 20
NODES = st.integers(0, NODE_COUNT - 1)


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.lists(st.tuples(NODES, NODES), max_size=25))
def test_each_node_is_labeled_with_the_lowest_node_of_its_component(edges):
    sources, targets = np.array(edges, np.int64).reshape(-1, 2).T
    adjacency = np.zeros((NODE_COUNT, NODE_COUNT))
    adjacency[sources, targets] = 1
    components = connected_components(adjacency, directed=False)[1].tolist()
    expected = [components.index(component) for component in components]
    assert label_components(NODE_COUNT, sources, targets).tolist() == expected
