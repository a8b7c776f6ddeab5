#include <algorithm>

#include "jit_objects.hpp"
#include "numpy_api.hpp"

namespace hotloop::python {
namespace {

constexpr Py_ssize_t longest_tuple_in_words = 32;

void describe_axis(Layout& layout, int axis, Word extent, bool is_dense) {
  if (!layout.has_text && is_dense) layout.dense_axis = axis;
  if (layout.rank > 1 && axis < 32 && extent == 1) layout.unit_axes |= 1U << axis;
}

bool describe_array(PyArrayObject* array, Layout& layout) {
  PyArray_Descr* const dtype = PyArray_DESCR(array);
  layout = {.form = Form::array,
            .has_text = dtype->kind == 'U',
            .is_read_only = !PyArray_ISWRITEABLE(array),
            .rank = PyArray_NDIM(array)};
  if (!PyArray_ISALIGNED(array) || !PyArray_ISNBO(dtype->byteorder)) return false;
  if (!layout.has_text && !convert(reinterpret_cast<PyObject*>(dtype), layout.dtype)) return false;
  for (int axis = 0; axis < layout.rank; ++axis)
    describe_axis(layout, axis, PyArray_DIM(array, axis),
                  PyArray_STRIDE(array, axis) == PyArray_ITEMSIZE(array));
  return true;
}

Layout describe_gpu_array(const Array& array, std::string_view access) {
  Layout layout{.form = Form::array,
                .dtype = array.dtype(),
                .is_read_only = access != "writable",
                .is_immutable = access == "immutable",
                .rank = array.rank()};
  for (int axis = 0; axis < layout.rank; ++axis)
    describe_axis(layout, axis, array.extent(axis), array.stride(axis) == 1);
  return layout;
}

}  // namespace

Survey::Survey(nb::handle objects) : objects_(objects) { import_numpy(); }

Head Survey::classified(nb::handle object) {
  const nb::object answer = objects_.attr("classify")(object);
  const auto form = nb::cast<std::string>(answer[0]);
  if (form == "gpu") {
    gpu_arrays.push_back(object);
    return {describe_gpu_array(nb::cast<Array>(answer[2]), nb::cast<std::string>(answer[1])), answer[2]};
  }
  Head head{{.form = Form::stored, .name = nb::cast<std::string>(answer[1])}, answer[2]};
  if (form == "constant") head.layout.form = Form::constant;
  if (form == "tuple")
    head.layout = {
        .form = Form::tuple, .name = head.layout.name, .parts = std::vector<Layout>(nb::len(head.parts))};
  if (form == "object") {
    if (unsupported.empty()) unsupported = head.layout.name;
    head.layout.name = form;
  }
  return head;
}

const Head& Survey::head_of(nb::handle object) {
  PyObject* const x = object.ptr();
  const auto plain = [&](Layout layout) -> const Head& {
    return plain_ = {std::move(layout), nb::borrow(object)};
  };
  if (PyFloat_CheckExact(x)) return plain({.form = Form::number});
  if (PyLong_CheckExact(x) || PyBool_Check(x))
    return plain({.form = Form::number, .dtype = PyBool_Check(x) ? DType::boolean : DType::int64});
  if (object.is_none()) return plain({.form = Form::none});
  if (PyUnicode_CheckExact(x) || PyArray_IsScalar(x, Unicode))
    return plain({.form = Form::text, .is_numpy = !PyUnicode_CheckExact(x)});
  if (PyList_CheckExact(x)) return plain({.form = Form::stored, .name = "list"});
  if (PyDict_CheckExact(x)) return plain({.form = Form::stored, .name = "dict"});
  if (PySet_CheckExact(x)) return plain({.form = Form::stored, .name = "set"});
  if (PyTuple_CheckExact(x)) {
    if (PyTuple_Size(x) > longest_tuple_in_words) return plain({.form = Form::stored, .name = "tuple"});
    return plain({.form = Form::tuple, .parts = std::vector<Layout>(PyTuple_Size(x))});
  }
  if (Layout number{.form = Form::number, .is_numpy = true};
      PyArray_IsScalar(x, Generic) && convert(steal_or_throw(PyArray_DescrFromScalar(x)), number.dtype)) {
    return plain(number);
  }
  const bool is_array =
      PyArray_CheckExact(x) || (PyArray_Check(x) && nb::cast<bool>(objects_.attr("is_plain_array")(object)));
  if (Layout array; is_array && describe_array(as_numpy(object), array)) return plain(array);
  if (!heads_.contains(x)) heads_[x] = {nb::borrow(object), classified(object)};
  return heads_[x].second;
}

Array Survey::memory_of(nb::handle gpu_array) {
  const Head& head = head_of(gpu_array);
  const auto array = nb::cast<Array>(head.parts);
  return head.layout.is_read_only ? array.read_only() : array;
}

/// `like` is the layout of its neighbours so far, whose sites it shares.
Layout Survey::layout_of(nb::handle object, const Layout& like) {
  auto [layout, parts] = head_of(object);
  const std::span options = like.form == Form::choice ? std::span(like.parts) : std::span(&like, 1);
  const auto alike =
      std::ranges::find_if(options, [&, &own = layout](const Layout& x) { return are_alike(x, own); });
  for (std::size_t i = 0; i < layout.parts.size(); ++i)
    layout.parts[i] = layout_of(PyTuple_GetItem(parts.ptr(), static_cast<Py_ssize_t>(i)),
                                alike == options.end() ? Layout() : alike->parts[i]);
  if (layout.form != Form::stored) return layout;
  const auto [entry, is_new] = seen_.try_emplace(object.ptr(), -1);
  if (is_new) {
    const bool is_of_class = layout.name == "object" || layout.name.starts_with('#');
    entry->second = alike != options.end() ? alike->site
                    : is_of_class          ? sites.of_class(layout.name)
                                           : sites.add(layout.name);
    if (layout.name != "object") waiting_.emplace_back(parts, entry->second);
  }
  layout.site = entry->second;
  return layout;
}

void Survey::cover(nb::handle items, int site, bool as_keys) {
  const auto known = [&]() -> Layout& { return as_keys ? sites[site].key : sites[site].item; };
  Layout like = known();
  PyTypeObject* number_type = nullptr;
  for (const nb::handle item : items) {
    if (Py_TYPE(item.ptr()) == number_type) continue;
    const Layout layout = layout_of(item, like);
    if (layout.form == Form::number) number_type = Py_TYPE(item.ptr());
    const std::int64_t version = sites.version();
    sites.cover(known(), layout);
    if (sites.version() != version) like = known();
  }
}

Layout Survey::arguments(std::span<const nb::object> values) {
  Layout all{.form = Form::tuple};
  for (const nb::object& value : values) all.parts.push_back(layout_of(value, {}));
  std::map<int, bool> has_instances;
  for (; !waiting_.empty(); waiting_.pop_front()) {
    const auto [contents, site] = waiting_.front();
    if (sites[site].is_dict()) cover(steal_or_throw(PyDict_Values(contents.ptr())), site, false);
    if (!sites[site].is_instance()) {
      cover(contents, site, sites[site].is_table());
      continue;
    }
    for (const auto [name, value] : nb::borrow<nb::dict>(contents)) {
      const auto attribute = nb::cast<std::string>(name);
      const auto position =
          std::ranges::find(sites[site].attributes, attribute) - sites[site].attributes.begin();
      const Layout like =
          position < std::ssize(sites[site].attributes) ? sites[site].item.parts[position] : Layout();
      sites.cover_attribute(site, attribute, layout_of(value, like), has_instances[site]);
    }
    has_instances[site] = true;
    for (const std::string& attribute : std::vector(sites[site].attributes)) {
      if (!nb::borrow<nb::dict>(contents).contains(attribute))
        sites.cover_attribute(site, attribute, {.form = Form::unbound}, true);
    }
  }
  return all;
}

}  // namespace hotloop::python
