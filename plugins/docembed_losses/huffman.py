"""The Huffman tree of a vocabulary, and the merged paths of bags of words through it."""

from typing import NamedTuple

import numpy as np

from docembed.plugin import (
    Arena,
    Bags,
    Doubles,
    Flags,
    Floats,
    Ids,
    Longs,
    allocate,
    allocate_zeros,
    get_max_length,
    helper,
    kernel,
)


class Tree(NamedTuple):
    """Inner nodes are numbered from the root, 0, so that a parent comes before its children.

    A link is 2 * parent, plus 1 for a right child.
    """

    word_links: Ids
    node_links: Ids
    depths: Ids  # each word's code length
    masses: Doubles  # for each link, the total frequency of the words in its subtree


class Paths(NamedTuple):
    """For each bag, the nodes on its words' paths, with the weight in each node's left and right subtree."""

    offsets: Longs
    nodes: Ids
    left: Floats
    right: Floats


def build_tree(frequencies: Doubles) -> Tree:
    """Build the tree. A one-word vocabulary gets a root with an empty branch of equal probability."""
    count = len(frequencies)
    if count == 1:
        return Tree(np.zeros(1, np.int32), np.zeros(1, np.int32), np.ones(1, np.int32), np.ones(2))
    links = np.zeros(count, np.int32), np.zeros(count - 1, np.int32)
    tree = Tree(*links, np.zeros(count, np.int32), np.zeros(2 * (count - 1)))
    _merge_subtrees(frequencies, np.argsort(frequencies, kind="stable"), tree)
    return tree


@helper
def merge_paths(tree: Tree, bags: Bags, arena: Arena) -> Paths:
    capacity = min(_sum_depths(tree.depths, bags.ids), len(tree.node_links) * len(bags.offsets))
    offsets, nodes = allocate_zeros(arena, len(bags.offsets), np.int64), allocate(arena, capacity, np.int32)
    left, right = allocate(arena, capacity, np.float32), allocate(arena, capacity, np.float32)
    link_weights = allocate_zeros(arena, len(tree.masses), np.float32)
    visited = allocate_zeros(arena, len(tree.node_links), np.bool_)
    starts = allocate(arena, get_max_length(bags.offsets) + 1, np.int64)
    count = _merge_paths(tree, bags, Paths(offsets, nodes, left, right), link_weights, visited, starts)
    return Paths(offsets, nodes[:count], left[:count], right[:count])


@kernel
def _sum_depths(depths: Ids, words: Ids) -> int:
    total = 0
    for word in words:
        total += depths[np.uint32(word)]
    return total


@kernel
def _merge_subtrees(frequencies: Doubles, ascending_order: Longs, tree: Tree) -> None:
    """Merge the two subtrees of least mass until one is left. Nodes are created in order of mass."""
    count, merged_word_count, min_node = len(frequencies), 0, len(frequencies) - 2
    for node in range(count - 2, -1, -1):
        for link in (2 * node, 2 * node + 1):
            node_mass = np.inf
            if min_node > node:
                node_mass = tree.masses[2 * min_node] + tree.masses[2 * min_node + 1]
            if merged_word_count < count and frequencies[ascending_order[merged_word_count]] <= node_mass:
                word = ascending_order[merged_word_count]
                tree.word_links[word], tree.masses[link] = link, frequencies[word]
                merged_word_count += 1
            else:
                tree.node_links[min_node], tree.masses[link] = link, node_mass
                min_node -= 1
    for word in range(count):
        node, tree.depths[word] = tree.word_links[word] >> 1, 1
        while node:
            node = tree.node_links[node] >> 1
            tree.depths[word] += 1


@kernel
def _merge_paths(
    tree: Tree, bags: Bags, paths: Paths, link_weights: Floats, visited: Flags, starts: Longs
) -> int:
    node_count = 0
    for i in range(len(bags.offsets) - 1):
        first, count = bags.offsets[i], bags.offsets[i + 1] - bags.offsets[i]
        for w in range(count):  # traverse from each leaf toward the root, up to the first visited node
            starts[w] = node_count
            link = np.uint32(tree.word_links[np.uint32(bags.ids[first + w])])
            link_weights[link] += bags.weights[first + w]
            node = link >> np.uint32(1)
            while not visited[node]:  # the root is its own parent
                visited[node] = True
                paths.nodes[np.uintp(node_count)] = node
                node_count += 1
                node = np.uint32(tree.node_links[node]) >> np.uint32(1)
        starts[count] = paths.offsets[i + 1] = node_count
        for w in range(count - 1, -1, -1):  # reverse order visits children before their parents
            for p in range(np.uintp(starts[w]), np.uintp(starts[w + 1])):
                node = np.uint32(paths.nodes[p])
                left, right = np.uintp(2 * node), np.uintp(2 * node + 1)
                paths.left[p], paths.right[p] = link_weights[left], link_weights[right]
                link_weights[np.uint32(tree.node_links[node])] += link_weights[left] + link_weights[right]
                link_weights[left] = link_weights[right] = visited[node] = 0
    return node_count
