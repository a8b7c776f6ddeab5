// Arrays in and out without a copy: through NumPy's C interface on the host, and DLPack on a GPU.
#include <nanobind/ndarray.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "hotloop/array/reductions.hpp"
#include "numpy_api.hpp"

namespace hotloop::python {
namespace {

// GPU memory as Python sees it. Work on it is always complete, so exporting needs no stream.
struct DeviceArray {
  Array array;
  int gpu;
};

struct ForeignType {
  int numpy;
  char numpy_kind;
  nb::dlpack::dtype dlpack;
};

// In the order of DType.
constexpr std::array<ForeignType, 11> foreign_types{{{NPY_BOOL, 'b', nb::dtype<bool>()},
                                                     {NPY_INT8, 'i', nb::dtype<std::int8_t>()},
                                                     {NPY_INT16, 'i', nb::dtype<std::int16_t>()},
                                                     {NPY_INT32, 'i', nb::dtype<std::int32_t>()},
                                                     {NPY_INT64, 'i', nb::dtype<std::int64_t>()},
                                                     {NPY_UINT8, 'u', nb::dtype<std::uint8_t>()},
                                                     {NPY_UINT16, 'u', nb::dtype<std::uint16_t>()},
                                                     {NPY_UINT32, 'u', nb::dtype<std::uint32_t>()},
                                                     {NPY_UINT64, 'u', nb::dtype<std::uint64_t>()},
                                                     {NPY_FLOAT32, 'f', nb::dtype<float>()},
                                                     {NPY_FLOAT64, 'f', nb::dtype<double>()}}};

const ForeignType& foreign_type(DType dtype) { return foreign_types[static_cast<std::size_t>(dtype)]; }

template <class Predicate>
bool find_dtype(DType& dtype, const Predicate& matches) {
  for (std::size_t i = 0; i < foreign_types.size(); ++i) {
    dtype = static_cast<DType>(i);
    if (matches(foreign_types[i])) return true;
  }
  return false;
}

// By kind and size, because NumPy has two type numbers for the 64-bit integers.
bool find_numpy_dtype(DType& dtype, const PyArray_Descr* description) {
  return PyArray_ISNBO(description->byteorder) && find_dtype(dtype, [&](const ForeignType& type) {
           return type.numpy_kind == description->kind &&
                  type.dlpack.bits == 8 * PyDataType_ELSIZE(description);
         });
}

bool convert_numpy(nb::handle source, Array& array, std::shared_ptr<void> owner = nullptr) {
  PyArrayObject* const numpy = as_numpy(source);
  DType dtype{};
  if (!find_numpy_dtype(dtype, PyArray_DESCR(numpy)) || !PyArray_ISALIGNED(numpy)) return false;
  const Shape shape(PyArray_DIMS(numpy), PyArray_DIMS(numpy) + PyArray_NDIM(numpy));
  Shape strides = shape;
  for (int axis = 0; axis < shape.size(); ++axis)
    strides[axis] = PyArray_STRIDE(numpy, axis) / size_of(dtype);
  array = Array(PyArray_DATA(numpy), dtype, shape, strides, Memory::host, std::move(owner));
  if (!PyArray_ISWRITEABLE(numpy)) array = array.read_only();
  return true;
}

// NumPy takes any byte but 0 for True, and kernels count on 1.
bool has_only_zeros_and_ones(const Array& flags) {
  if (!flags.is_contiguous()) return false;
  if (flags.size() == 0) return true;
  std::uint8_t seen = 0;
  reduce(Executor::host(1), Reduction::max, Array(flags.raw(), DType::uint8, {flags.size()}, {1}),
         Array(&seen, Shape()));
  return seen <= 1;
}

// All floats, or all ints that int64 holds.
bool convert_numbers(std::span<PyObject* const> numbers, const Shape& shape, Array& array) {
  const bool are_floats = PyFloat_CheckExact(numbers[0]);
  if (!are_floats && !PyLong_CheckExact(numbers[0])) return false;
  array = Array::empty(are_floats ? DType::float64 : DType::int64, shape);
  int overflow = 0;
  for (std::size_t i = 0; i < numbers.size() && overflow == 0; ++i) {
    if (Py_TYPE(numbers[i]) != Py_TYPE(numbers[0])) return false;
    if (are_floats) {
      static_cast<double*>(array.raw())[i] = PyFloat_AS_DOUBLE(numbers[i]);
    } else {
      static_cast<std::int64_t*>(array.raw())[i] = PyLong_AsLongLongAndOverflow(numbers[i], &overflow);
    }
  }
  return overflow == 0;
}

bool convert_numpy_scalar(nb::handle source, Array& array) {
  DType dtype{};
  if (!convert(steal_or_throw(PyArray_DescrFromScalar(source.ptr())), dtype)) return false;
  array = Array::empty(dtype, {});
  PyArray_ScalarAsCtype(source.ptr(), array.raw());
  return true;
}

nb::capsule owner_of(const Array& array) {
  return {new std::shared_ptr<void>(array.owner()),
          [](void* owner) noexcept { delete static_cast<std::shared_ptr<void>*>(owner); }};
}

nb::object to_numpy(const Array& array) {
  Shape byte_strides = array.strides();
  for (Index& stride : byte_strides) stride *= size_of(array.dtype());
  nb::object result = steal_or_throw(
      PyArray_New(&PyArray_Type, array.rank(), array.shape().begin(), foreign_type(array.dtype()).numpy,
                  byte_strides.begin(), array.raw(), 0, array.writable() ? NPY_ARRAY_WRITEABLE : 0, nullptr));
  if (PyArray_SetBaseObject(as_numpy(result), owner_of(array).release().ptr()) != 0) throw nb::python_error();
  return result;
}

DeviceArray import_dlpack(const nb::capsule& capsule) {
  const auto tensor = nb::cast<nb::ndarray<nb::ro>>(capsule, false);
  DType dtype{};
  if (!find_dtype(dtype, [&](const ForeignType& type) { return type.dlpack == tensor.dtype(); }))
    fail(ErrorKind::wrong_type, "a GPU array must hold bool, integers, float32 or float64");
  require(reinterpret_cast<std::uintptr_t>(tensor.data()) % size_of(dtype) == 0,
          "a GPU array is not aligned to its elements; pass a copy");
  Shape shape(tensor.shape_ptr(), tensor.shape_ptr() + tensor.ndim());
  Shape strides(tensor.stride_ptr(), tensor.stride_ptr() + tensor.ndim());
  // CuPy up to 14.2 divides byte strides as unsigned numbers (cupy#10172); this restores their sign.
  for (Index& stride : strides)
    stride = static_cast<Index>(static_cast<std::uint64_t>(stride) * size_of(dtype)) / size_of(dtype);
  return {Array(const_cast<void*>(tensor.data()), dtype, shape, strides, Memory::device,
                std::make_shared<nb::ndarray<nb::ro>>(tensor)),
          tensor.device_id()};
}

nb::object export_dlpack(const DeviceArray& source, const nb::kwargs& options) {
  const Array& array = source.array;
  std::array<std::size_t, max_rank> shape{};
  std::copy(array.shape().begin(), array.shape().end(), shape.begin());
  nb::ndarray<nb::array_api> tensor(array.raw(), array.rank(), shape.data(), owner_of(array),
                                    array.strides().begin(), foreign_type(array.dtype()).dlpack,
                                    nb::device::cuda::value, source.gpu);
  if (options.contains("stream")) nb::del(options["stream"]);
  return tensor.cast().attr("__dlpack__")(**options);
}

const Bindings interop_bindings("interop", [](nb::module_& module) {
  import_numpy();
  nb::class_<DeviceArray>(module, "DeviceArray", "An array in GPU memory, which exports DLPack.")
      .def(nb::new_(&import_dlpack))
      .def_prop_ro("shape", [](const DeviceArray& self) { return self.array.shape(); })
      .def_prop_ro("dtype", [](const DeviceArray& self) { return self.array.dtype(); })
      .def_prop_ro("ndim", [](const DeviceArray& self) { return self.array.rank(); })
      .def_prop_ro("size", [](const DeviceArray& self) { return self.array.size(); })
      .def("__dlpack__", export_dlpack)
      .def("__dlpack_device__",
           [](const DeviceArray& self) { return nb::make_tuple(int{nb::device::cuda::value}, self.gpu); });
  module.attr("max_rank") = max_rank;
  module.def("empty", [](const Shape& shape, DType dtype) { return Array::empty(dtype, shape); });
  module.def(
      "empty_on_gpu",
      [](const Shape& shape, DType dtype) { return Array::empty(dtype, shape, Memory::device); }, Work());
  module.def(
      "move",
      [](const Executor& to, const Array& array) {
        const CallScope call(array.memory() == Memory::device ? Executor::device() : to, "hotloop::move");
        return array.to(to.memory());
      },
      Work());
});

}  // namespace

bool convert(nb::handle source, Array& array) {
  if (PyArray_Check(source.ptr())) return convert_numpy(source, array, keep_alive(source));
  if (source.is_none()) {
    array = {};
    return true;
  }
  if (!nb::isinstance<DeviceArray>(source)) return false;
  array = nb::cast<const DeviceArray&>(source).array;
  return true;
}

bool convert(nb::handle source, DType& dtype) {
  return PyArray_DescrCheck(source.ptr()) &&
         find_numpy_dtype(dtype, reinterpret_cast<PyArray_Descr*>(source.ptr()));
}

bool convert(nb::handle source, Shape& shape) {
  shape = {};
  for (const nb::handle extent : source) shape.push_back(nb::cast<Index>(extent));
  return true;
}

bool borrow_plain(nb::handle source, Array& array, bool any_true_byte) {
  PyObject* const object = source.ptr();
  if (PyArray_CheckExact(object)) {
    return PyArray_NDIM(as_numpy(source)) <= max_rank && convert_numpy(source, array) &&
           (array.dtype() != DType::boolean || any_true_byte || has_only_zeros_and_ones(array));
  }
  if (PyList_CheckExact(object)) {
    const Index size = PyList_GET_SIZE(object);
    return size > 0 && convert_numbers(std::span(PySequence_Fast_ITEMS(object), size), {size}, array);
  }
  if (PyFloat_CheckExact(object)) {
    array = Array(&std::as_const(reinterpret_cast<PyFloatObject*>(object)->ob_fval), Shape());
    return true;
  }
  if (PyBool_Check(object)) {
    array = Array::scalar(object == Py_True);
    return true;
  }
  return convert_numbers({&object, 1}, {}, array) ||
         (PyArray_IsScalar(object, Generic) && convert_numpy_scalar(source, array));
}

bool borrow_output(nb::handle source, Array& array) {
  return PyArray_CheckExact(source.ptr()) && convert_numpy(source, array) && array.writable();
}

Index axis_from(nb::handle axis) {
  const Index number = PyNumber_AsSsize_t(axis.ptr(), PyExc_ValueError);
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  return number;
}

std::optional<Shape> axes_from(nb::handle axis) {
  if (axis.is_none()) return std::nullopt;
  if (PySequence_Check(axis.ptr()) == 0 || PyArray_IsZeroDim(axis.ptr())) return Shape{axis_from(axis)};
  Shape axes;
  for (const nb::handle one : axis) axes.push_back(axis_from(one));
  return axes;
}

bool have_same_contents(nb::handle array, nb::handle contiguous) {
  PyArrayObject* const earlier = as_numpy(contiguous);
  if (!PyArray_SAMESHAPE(as_numpy(array), earlier) || !PyArray_EquivArrTypes(as_numpy(array), earlier))
    return false;
  const nb::object now = steal_or_throw(PyArray_GETCONTIGUOUS(as_numpy(array)));
  return std::memcmp(PyArray_DATA(as_numpy(now)), PyArray_DATA(earlier), PyArray_NBYTES(earlier)) == 0;
}

nb::object to_array_or_scalar(const Array& array) {
  if (!array || array.rank() > 0 || array.memory() != Memory::host) return to_python(array);
  const nb::object dtype = to_python(array.dtype());
  return steal_or_throw(PyArray_Scalar(array.raw(), reinterpret_cast<PyArray_Descr*>(dtype.ptr()), nullptr));
}

nb::object to_python(const Array& array) {
  if (!array) return nb::none();
  if (!array.owner()) {
    // Borrowed elements could be gone before Python is done with them.
    return to_python([&] {
      const WorkScope copying;
      return array.copy();
    }());
  }
  return array.memory() == Memory::host ? to_numpy(array) : nb::cast(DeviceArray{array, device_ordinal()});
}

nb::object to_python(DType dtype) { return steal_or_throw(PyArray_DescrFromType(foreign_type(dtype).numpy)); }

nb::object to_python(const Shape& shape) {
  return steal_or_throw(PyArray_IntTupleFromIntp(shape.size(), shape.begin()));
}

}  // namespace hotloop::python
