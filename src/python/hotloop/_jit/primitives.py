"""The compiler's own functions (formula/jit/primitives.cpp), on which `library` stands."""

from typing import Any

from hotloop._formula.markers import Builtin


def _primitive(name: str) -> Any:
    return Builtin(f"jit.{name}")


kind = _primitive("kind")  # (value): "number", "ndarray", "list", "tuple", "str", "None" and so on
type_of = _primitive("type_of")
is_instance = _primitive("is_instance")  # (value, one type)
is_numpy = _primitive("is_numpy")
is_constant = _primitive("is_constant")
constant = _primitive("constant")  # (an int, what to call it if it is no constant)
unbound = _primitive("unbound")  # what a variable holds before it has a value
require = _primitive("require")  # (condition, the name of an exception, message)
refuse = _primitive("refuse")  # (message), while compiling
keep = _primitive("keep")  # computes an array expression, which would wait in a variable of the library's
static = _primitive("static")  # the items as a tuple, if their number is a small constant; else None
generator = _primitive("generator")  # (function of a consumer)
view = _primitive("view")  # the same for a view of a dict, with (the dict, whether of its keys)
viewed = _primitive("viewed")  # those two
call_vectorized = _primitive("call_vectorized")  # (function, arguments...), in which no float raises
is_vectorized = _primitive("is_vectorized")
has_gpu = _primitive("has_gpu")  # whether any argument lies on one
plain_text = _primitive("plain_text")  # a numpy.str_ as a str
codes_of = _primitive("codes_of")  # (a str, what to call it if it is no constant): a tuple of its bytes
yield_to = _primitive("yield_to")  # (consumer, item)
make_range = _primitive("make_range")  # (start, stop, step, "" or "prange")
make_slice = _primitive("make_slice")
bounds = _primitive("bounds")  # (slice, length): start, count and step

index = _primitive("index")
to_int = _primitive("to_int")  # (number, "trunc" or another rounding)
to_float = _primitive("to_float")
cast = _primitive("cast")  # (number, dtype), as astype does
sign = _primitive("sign")  # ("abs" or a unary operator, value)
math = _primitive("math")  # (a name in C's library, floats of one type)
rounded = _primitive("rounded")  # (number, digits)
select = _primitive("select")  # (condition, a, b), without a branch
uniform = _primitive("uniform")
random_bits = _primitive("random_bits")
reseed = _primitive("reseed")

# Each calls a function of host.py, or one of NumPy's.
host = _primitive("host")  # (name, a value like the result, arguments...)
host_array = _primitive("host_array")  # (name, dtype, rank, arguments...)
host_object = _primitive("host_object")  # (name, arguments...), for a result that only Python looks into

new = _primitive("new")  # ("list", "set", "collections.deque" or the like)
class_name = _primitive("class_name")  # as `new` takes it; `kind` gives "dict" or "set" for their kin too
new_defaultdict = _primitive("new_defaultdict")  # (factory)
factory = _primitive("factory")
limit = _primitive("limit")  # (deque, maxlen), after which `living` gives one more than that
size = _primitive("size")  # of a sequence; or a table's entries, with the removed ones
item = _primitive("item")  # (container, position)
put_item = _primitive("put_item")
append = _primitive("append")
splice = _primitive("splice")  # (list, position, how many go, how many come)
clear = _primitive("clear")
living = _primitive("living")  # the entries of a table
find = _primitive("find")  # (table, key): a position, or -1
insert = _primitive("insert")  # (table, key): its position
remove = _primitive("remove")  # (table, position)
key = _primitive("key")
is_living = _primitive("is_living")
filled = _primitive("filled")  # the slots of a set that have had an entry; these four are as in run.hpp
resize_set = _primitive("resize_set")
arrange_like = _primitive("arrange_like")
slot_to_pop = _primitive("slot_to_pop")

dtype = _primitive("dtype")  # from a type or a name
result_type = _primitive("result_type")
array_type = _primitive("array_type")  # the dtypes that numpy.array may give, narrowest first, and the rank
holds = _primitive("holds")  # (dtype, number or array): whether promotion leaves the dtype as it is
allocate = _primitive("allocate")  # (shape, dtype, whether zeroed, whether in Fortran's order)
indices = _primitive("indices")  # (shape), as numpy.ndindex
independent_indices = _primitive("independent_indices")  # the same, for passes that share no element
dense_axis = _primitive("dense_axis")  # the one along which an array or expression lies in memory, or -1
at = _primitive("at")  # (array or expression, positions)
put = _primitive("put")  # (array, positions, value)
fused = _primitive("fused")  # (rule, operands...): an expression, or a number
common_shape = _primitive("common_shape")
broadcast = _primitive("broadcast")  # (array or expression, shape)
transposed = _primitive("transposed")  # (array, axes)
# (array, shape, for each new axis the old ones that it moves along at once): a read-only view
sheared = _primitive("sheared")
reshaped = _primitive("reshaped")  # (contiguous array, shape)
is_contiguous = _primitive("is_contiguous")
read_only = _primitive("read_only")
