import numpy as np
from scipy import sparse

from whyrec.stages.recommend.similarity import _MAX_SIMILAR_ITEMS, _select_largest_entries


def test_each_row_keeps_its_largest_entries_without_the_diagonal_and_ties_go_to_the_lowest_column():
    generator = np.random.default_rng(0)
    densities = np.linspace(0, 1, 40)[:, None]
    cosines = generator.integers(1, 9, (40, 60)) / 8 * (generator.random((40, 60)) < densities)
    first_row = 7
    matrix = sparse.csr_array(cosines)
    offsets = matrix.indptr.astype(np.int64)
    actual = _select_largest_entries(offsets, matrix.indices.astype(np.int64), matrix.data, first_row)

    expected = []
    for row, values in enumerate(cosines, first_row):
        ranked_columns = [column for column in np.argsort(-values, kind="stable") if values[column] and column != row]
        expected += [(row, column, values[column]) for column in sorted(ranked_columns[:_MAX_SIMILAR_ITEMS])]
    assert list(zip(*actual, strict=True)) == expected
