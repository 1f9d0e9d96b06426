"""Vector instructions on one node of a wide tree.

A tree is a C-contiguous array of nodes × columns × LANES. The operations are written on LLVM
vectors, which every processor gets in its own widest form. Numba's cache does not watch this
file: after changing it, delete the cached kernels that use it.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16
EMPTY = -(2**30)  # below any rank, and adding a rank to it cannot overflow

_INT, _LONG, _DOUBLE = ir.IntType(32), ir.IntType(64), ir.DoubleType()
_INTS, _DOUBLES = ir.VectorType(_INT, LANES), ir.VectorType(_DOUBLE, LANES)
_BITS = ir.IntType(LANES)


def _row(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> tuple[Any, Any]:
    """The address of `array[index]`, and the length of the array's second axis."""
    view = context.make_array(kind)(context, builder, array)
    width = builder.extract_value(view.shape, 1)
    stride = builder.mul(width, _LONG(LANES)) if kind.ndim == 3 else width
    return builder.gep(view.data, [builder.mul(index, stride)]), width


def _column(builder: Any, node: Any, column: Any, vector: Any) -> Any:
    start = builder.gep(node, [builder.mul(column, _LONG(LANES))])
    return builder.bitcast(start, vector.as_pointer())


def _splat(builder: Any, value: Any) -> Any:
    vector = ir.VectorType(value.type, LANES)
    first = builder.insert_element(vector(ir.Undefined), value, _INT(0))
    return builder.shuffle_vector(first, first, _INTS(None))


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


@intrinsic
def lowest_bit(_: Any, mask: Any) -> Any:
    """The position of the lowest set bit of a mask that is not 0."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(1))

    return types.int64(types.int64), generate


@intrinsic
def is_set(_: Any, flags: Any) -> Any:
    """Whether `flags[0]` is set, read afresh each time, since another thread sets it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view = context.make_array(flags)(context, builder, arguments[0])
        return builder.icmp_signed("!=", builder.load_atomic(view.data, "monotonic", 8), _LONG(0))

    return types.boolean(flags), generate


@intrinsic
def borrowed(_: Any, arrays: Any) -> Any:
    """A tuple's arrays without reference counts, which every call of a kernel would else update.

    The tuple must be an argument from Python, which keeps the arrays alive meanwhile.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        views = []
        for kind, array in zip(arrays, cgutils.unpack_tuple(builder, arguments[0]), strict=True):
            view = context.make_array(kind)(context, builder, array)
            view.meminfo = view.meminfo.type(None)
            views.append(view._getvalue())
        return context.make_tuple(builder, arrays, views)

    return arrays(arrays), generate


@intrinsic
def meeting(_: Any, tree: Any, node: Any, points: Any, row: Any) -> Any:
    """A bit for each lane where `tree[node, :, lane] + points[row] >= 0` in every column."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        box, width = _row(context, builder, tree, *arguments[:2])
        point, _ = _row(context, builder, points, *arguments[2:])
        signs = cgutils.alloca_once_value(builder, _INTS(None))
        with cgutils.for_range(builder, width) as loop:
            lanes = builder.load(_column(builder, box, loop.index, _INTS), align=4)
            value = _splat(builder, builder.load(builder.gep(point, [loop.index])))
            builder.store(builder.or_(builder.load(signs), builder.add(lanes, value)), signs)
        met = builder.icmp_signed(">=", builder.load(signs), _INTS(None))
        return builder.zext(builder.bitcast(met, _BITS), _LONG)

    return types.int64(tree, types.int64, points, types.int64), generate


@intrinsic
def clear(_: Any, tree: Any, node: Any, mask: Any) -> Any:
    """Empty the lanes of `tree[node]` whose bits are set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        box, width = _row(context, builder, tree, *arguments[:2])
        bits = builder.trunc(arguments[2], _BITS)
        chosen = builder.bitcast(bits, ir.VectorType(ir.IntType(1), LANES))
        with cgutils.for_range(builder, width) as loop:
            address = _column(builder, box, loop.index, _INTS)
            kept = builder.select(chosen, _INTS([EMPTY] * LANES), builder.load(address, align=4))
            builder.store(kept, address, align=4)
        return context.get_dummy_value()

    return types.none(tree, types.int64, types.int64), generate


@intrinsic
def lift(_: Any, tree: Any, node: Any, parent: Any, lane: Any) -> Any:
    """Set `tree[parent, :, lane]` to the maxima of `tree[node]`; say whether that changed it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        box, width = _row(context, builder, tree, *arguments[:2])
        above, _ = _row(context, builder, tree, arguments[0], arguments[2])
        maximum = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(_INT, [_INTS]), f"llvm.vector.reduce.smax.v{LANES}i32"
        )
        changes = cgutils.alloca_once_value(builder, _INT(0))
        with cgutils.for_range(builder, width) as loop:
            lanes = builder.load(_column(builder, box, loop.index, _INTS), align=4)
            top = builder.call(maximum, [lanes])
            offset = builder.add(builder.mul(loop.index, _LONG(LANES)), arguments[3])
            cell = builder.gep(above, [offset])
            change = builder.xor(builder.load(cell), top)
            builder.store(builder.or_(builder.load(changes), change), changes)
            builder.store(top, cell)
        return builder.icmp_signed("!=", builder.load(changes), _INT(0))

    return types.boolean(tree, types.int64, types.int64, types.int64), generate


@intrinsic
def price(
    _: Any, tree: Any, node: Any, points: Any, row: Any, rates: Any, costs: Any, depth: Any
) -> Any:
    """Write to `costs[depth]` what each lane of a float tree costs from `points[row]`.

    The node's last column holds values. A lane at or below the point in the other columns costs
    its value. Any other costs its largest excess times that column's rate, or the last rate if
    that is more.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        box, _ = _row(context, builder, tree, *arguments[:2])
        point, width = _row(context, builder, points, *arguments[2:4])
        rate = context.make_array(rates)(context, builder, arguments[4]).data
        out, _ = _row(context, builder, costs, *arguments[5:])

        def lanes(column: Any) -> Any:
            return builder.load(_column(builder, box, column, _DOUBLES), align=8)

        def scalar(address: Any, column: Any) -> Any:
            return _splat(builder, builder.load(builder.gep(address, [column])))

        excess = cgutils.alloca_once_value(builder, _DOUBLES(None))
        cost = cgutils.alloca_once_value(builder, scalar(rate, width))
        with cgutils.for_range(builder, width) as loop:
            gap = builder.fsub(lanes(loop.index), scalar(point, loop.index))
            builder.store(_larger(builder, gap, builder.load(excess)), excess)
            rated = builder.fmul(gap, scalar(rate, loop.index))
            builder.store(_larger(builder, rated, builder.load(cost)), cost)
        above = builder.fcmp_ordered(">", builder.load(excess), _DOUBLES(None))
        result = builder.select(above, builder.load(cost), lanes(width))
        builder.store(result, builder.bitcast(out, _DOUBLES.as_pointer()), align=8)
        return context.get_dummy_value()

    return types.none(tree, types.int64, points, types.int64, rates, costs, types.int64), generate


@intrinsic
def cheaper(_: Any, costs: Any, depth: Any, limit: Any) -> Any:
    """A bit for each lane that holds the least of `costs[depth]`, if that is under `limit`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, _ = _row(context, builder, costs, *arguments[:2])
        lanes = least = builder.load(builder.bitcast(address, _DOUBLES.as_pointer()), align=8)
        for distance in (8, 4, 2, 1):
            swap = _INTS([lane ^ distance for lane in range(LANES)])
            other = builder.shuffle_vector(least, least, swap)
            least = builder.select(builder.fcmp_ordered("<", other, least), other, least)
        under = builder.fcmp_ordered("<", lanes, _splat(builder, arguments[2]))
        chosen = builder.and_(under, builder.fcmp_ordered("==", lanes, least))
        return builder.zext(builder.bitcast(chosen, _BITS), _LONG)

    return types.int64(costs, types.int64, types.float64), generate
