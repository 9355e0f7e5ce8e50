"""A Numba intrinsic that multiplies a block of 16-bit rows by a matrix, with the sums in registers."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

FRACTION_BITS = 10
MAX_VALUE = (1 << 15) - 1
# A block's rows share each load of the weights. Its sums fill 12 of AVX2's 16 registers.
BLOCK_ROW_COUNT = 6
TILE_WIDTH = 16
_SUMS = ir.VectorType(ir.IntType(32), TILE_WIDTH)


def _get_vector_address(builder: Any, array: Any, width: int, row: Any, row_length: Any, column: Any) -> Any:
    """Return the address of vector (`row`, `column`), in `array` viewed as vectors of `width` 16-bit values."""
    start = builder.bitcast(array.data, ir.VectorType(ir.IntType(16), width).as_pointer())
    return builder.gep(start, [builder.add(builder.mul(row, row_length), column)])


def _select_lanes(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_SUMS.element, len(lanes))(lanes))


def _extend_lanes(builder: Any, vector: Any) -> Any:
    return builder.sext(vector, ir.VectorType(_SUMS.element, vector.type.count))


def _add_products(builder: Any, sums: Any, pair_address: Any, weights: Any) -> None:
    """Add a pair of inputs times `weights` to `sums`. LLVM makes one instruction of it, but only from this form."""
    pair = builder.bitcast(builder.load(pair_address, align=2), ir.VectorType(_SUMS.element, 1))
    repeated = builder.bitcast(_select_lanes(builder, pair, [0] * TILE_WIDTH), weights.type)
    products = builder.mul(_extend_lanes(builder, weights), _extend_lanes(builder, repeated))
    halves = (_select_lanes(builder, products, list(range(start, 2 * TILE_WIDTH, 2))) for start in (0, 1))
    builder.store(builder.add(builder.load(sums), builder.add(*halves)), sums)


def _store_sums(builder: Any, sums: Any, biases: Any, output_address: Any) -> None:
    value = builder.ashr(builder.load(sums), _SUMS([FRACTION_BITS] * TILE_WIDTH))
    value = builder.add(value, _extend_lanes(builder, biases))
    for operator, bound in ((">", MAX_VALUE), ("<", -MAX_VALUE - 1)):
        limit = _SUMS([bound] * TILE_WIDTH)
        value = builder.select(builder.icmp_signed(operator, value, limit), limit, value)
    builder.store(builder.trunc(value, biases.type), output_address, align=2)


def _generate_product(context: Any, builder: Any, signature: Any, values: Any) -> None:
    inputs, weights, biases, outputs = (
        context.make_array(signature.args[index])(context, builder, values[index]) for index in (0, 2, 3, 4)
    )
    tile_count, pair_count, *_ = cgutils.unpack_tuple(builder, weights.shape)
    row_offsets = [tile_count.type(offset) for offset in range(BLOCK_ROW_COUNT)]
    input_rows = [builder.add(values[1], offset) for offset in row_offsets]
    output_rows = [builder.add(values[5], offset) for offset in row_offsets]
    block_sums = [cgutils.alloca_once(builder, _SUMS) for _ in row_offsets]
    with cgutils.for_range(builder, tile_count) as tile:
        for sums in block_sums:
            builder.store(_SUMS([1 << (FRACTION_BITS - 1)] * TILE_WIDTH), sums)  # so that the shift rounds
        with cgutils.for_range(builder, pair_count) as pair:
            address = _get_vector_address(builder, weights, 2 * TILE_WIDTH, tile.index, pair_count, pair.index)
            pair_weights = builder.load(address, align=2)
            for sums, row in zip(block_sums, input_rows, strict=True):
                address = _get_vector_address(builder, inputs, 2, row, pair_count, pair.index)
                _add_products(builder, sums, address, pair_weights)
        address = _get_vector_address(builder, biases, TILE_WIDTH, row_offsets[0], tile_count, tile.index)
        tile_biases = builder.load(address, align=2)
        for sums, row in zip(block_sums, output_rows, strict=True):
            address = _get_vector_address(builder, outputs, TILE_WIDTH, row, tile_count, tile.index)
            _store_sums(builder, sums, tile_biases, address)


def _resolve_product(_: Any, inputs: Any, row: Any, weights: Any, biases: Any, outputs: Any, output_row: Any) -> Any:
    """Set `BLOCK_ROW_COUNT` rows of `outputs` from `output_row` on to `weights @ inputs + biases`, from `row` on."""
    if any(array.layout != "C" for array in (inputs, weights, biases, outputs)):
        return None
    return types.void(inputs, types.intp, weights, biases, outputs, types.intp), _generate_product


multiply_block: Any = intrinsic(_resolve_product)
