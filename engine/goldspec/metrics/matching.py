"""Match predicted strings to expected strings, exactly or as substrings."""


def count_matches(expected: set[str], predicted: set[str], match: str) -> tuple[int, int, int]:
    """Return the counts of true positives, false positives and false negatives.

    A predicted substring of an expected string is a true positive if `match` is "generous", both kinds of
    error if it is "exact", and otherwise not counted.
    """
    spurious, missed = list(predicted - expected), list(expected - predicted)
    pair_count = _count_substring_pairs(spurious, missed) if spurious and missed and match != "exact" else 0
    true_positives = len(expected & predicted) + (pair_count if match == "generous" else 0)
    return true_positives, len(spurious) - pair_count, len(missed) - pair_count


def _count_substring_pairs(substrings: list[str], strings: list[str]) -> int:
    """Return the size of a maximum matching of `substrings` to the `strings` that contain them."""
    indexes = {substring: index for index, substring in enumerate(substrings)}
    lengths = set(map(len, substrings))
    edges = []
    for string_index, string in enumerate(strings):
        # With many substrings, it is faster to look up the slices of the string than to search for each.
        if len(substrings) > len(string) * len(lengths):
            slices = {
                string[start : start + length] for length in lengths for start in range(len(string) + 1)
            }
            edges += [(string_index, indexes[text]) for text in slices if text in indexes]
        else:
            edges += [(string_index, index) for text, index in indexes.items() if text in string]
    rows, columns = [row for row, _ in edges], [column for _, column in edges]
    # Most graphs are stars or disjoint edges, for which SciPy's overhead would dominate.
    if len(edges) in (len(set(rows)), len(set(columns))):
        return min(len(set(rows)), len(set(columns)))
    from scipy.sparse import csgraph, csr_matrix

    graph = csr_matrix(([True] * len(edges), (rows, columns)))
    return int((csgraph.maximum_bipartite_matching(graph) >= 0).sum())
