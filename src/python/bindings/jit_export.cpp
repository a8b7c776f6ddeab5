#include <algorithm>
#include <bit>

#include "hotloop/core/huge_pages.hpp"
#include "jit_objects.hpp"
#include "numpy_api.hpp"

namespace hotloop::python {
namespace {

bool lies_on_gpu(const Block& block) { return block.mirror && block.mirror->home == jit::Mirror::Home::gpu; }

nb::object number_of_word(const Layout& layout, Word word) {
  if (!layout.is_numpy) {
    if (layout.dtype == DType::boolean) return nb::bool_(word != 0);
    return steal_or_throw(layout.dtype == DType::int64 ? PyLong_FromLongLong(word)
                                                       : PyFloat_FromDouble(std::bit_cast<double>(word)));
  }
  if (layout.dtype == DType::float64) {
    nb::object scalar = steal_or_throw(PyObject_New(PyDoubleScalarObject, &PyDoubleArrType_Type));
    PyArrayScalar_ASSIGN(scalar.ptr(), Double, std::bit_cast<double>(word));
    return scalar;
  }
  const nb::object dtype = to_python(layout.dtype);
  return visit_dtype(layout.dtype, [&]<class T>(T) {
    T value =
        std::is_floating_point_v<T> ? static_cast<T>(std::bit_cast<double>(word)) : static_cast<T>(word);
    return steal_or_throw(PyArray_Scalar(&value, reinterpret_cast<PyArray_Descr*>(dtype.ptr()), nullptr));
  });
}

nb::object array_of_words(const Layout& layout, const Word* words) {
  Block& block = jit::block_at(words[0]);
  std::vector<npy_intp> shape(layout.rank);
  std::vector<npy_intp> strides(layout.rank);
  for (int axis = 0; axis < layout.rank; ++axis) {
    shape[axis] = words[jit::array_head_words + 2 * axis];
    strides[axis] = words[jit::array_head_words + 2 * axis + 1];
  }
  const bool is_numpys = block.original != nullptr && !lies_on_gpu(block);
  if (is_numpys) {
    PyArrayObject* const whole = as_numpy(original_of(block));
    const auto has = [&](const std::vector<npy_intp>& ours, const npy_intp* theirs) {
      return std::equal(ours.begin(), ours.end(), theirs);
    };
    if (PyArray_NDIM(whole) == layout.rank && jit::word_of(PyArray_DATA(whole)) == words[1] &&
        has(shape, PyArray_DIMS(whole)) && has(strides, PyArray_STRIDES(whole))) {
      return nb::borrow(original_of(block));
    }
  }
  const int type = layout.has_text
                       ? NPY_UNICODE
                       : reinterpret_cast<PyArray_Descr*>(to_python(layout.dtype).ptr())->type_num;
  nb::object array = steal_or_throw(PyArray_New(
      &PyArray_Type, layout.rank, shape.data(), type, strides.data(), jit::memory_at<void>(words[1]),
      static_cast<int>(words[2]), layout.is_read_only ? 0 : NPY_ARRAY_WRITEABLE, nullptr));
  nb::object base =
      is_numpys ? nb::borrow(original_of(block))
                : nb::capsule(new std::shared_ptr<void>(shared_data(block)), [](void* owner) noexcept {
                    delete static_cast<std::shared_ptr<void>*>(owner);
                  });
  if (PyArray_SetBaseObject(as_numpy(array), base.release().ptr()) != 0) throw nb::python_error();
  return array;
}

}  // namespace

nb::object python_text(std::u32string_view text) {
  return steal_or_throw(PyUnicode_FromKindAndData(PyUnicode_4BYTE_KIND, text.data(), std::ssize(text)));
}

Export::Export(nb::handle objects, jit::Session& session, Survey* arguments)
    : objects_(objects), session_(session), arguments_(arguments) {
  import_numpy();
}

nb::object Export::array(const Layout& layout, const Word* words) {
  if (!session_.gpu) return array_of_words(layout, words);
  Block& block = jit::block_at(words[0]);
  const bool is_numpys = layout.has_text || (block.mirror && block.mirror->home == jit::Mirror::Home::host);
  if (arguments_ != nullptr && !is_numpys) return gpu_array(layout, words);
  {
    std::optional<WorkScope> moving;
    if (block.mirror && !block.mirror->is_on_host) moving.emplace();
    session_.gpu->to_host(block, !layout.is_read_only);
  }
  return array_of_words(layout, words);
}

nb::object Export::gpu_array(const Layout& layout, const Word* words) {
  Block& block = jit::block_at(words[0]);
  const nb::handle model = lies_on_gpu(block) ? original_of(block) : arguments_->gpu_arrays.front();
  const Array given = arguments_->memory_of(model);
  Shape shape;
  Shape strides;
  for (int axis = 0; axis < layout.rank; ++axis) {
    shape.push_back(words[jit::array_head_words + 2 * axis]);
    strides.push_back(words[jit::array_head_words + 2 * axis + 1] / words[2]);
  }
  Array result;
  {
    const WorkScope moving;
    const jit::Mirror& mirror = session_.gpu->to_gpu(block);
    result = {jit::memory_at<void>(words[1] + mirror.shift()),
              layout.dtype,
              shape,
              strides,
              session_.gpu->executor.memory(),
              lies_on_gpu(block) ? given.owner() : mirror.room};
    if (lies_on_gpu(block) && result.raw() == given.raw() && shape == given.shape() &&
        strides == given.strides()) {
      result = {};
    } else {
      // PyTorch aborts on a negative stride, JAX takes only whole arrays, and none is told not to write.
      const bool is_whole = result.is_contiguous() && jit::word_of(result.raw()) == mirror.gpu;
      if (layout.is_read_only || (!given.writable() && !is_whole) ||
          std::ranges::any_of(strides, [](Index stride) { return stride < 0; }))
        result = result.copy();
      if (result.is_contiguous()) result = result.reshape(shape);  // for the strides of axes of one element
    }
  }
  return result ? objects_.attr("gpu").attr("result_like")(model, result) : nb::borrow(model);
}

nb::object Export::unpack(const Layout& layout, const Word* words) {
  switch (layout.form) {
    case Form::number: return number_of_word(layout, *words);
    case Form::choice: return unpack(layout.parts[*words], words + 1);
    case Form::array: return array(layout, words);
    case Form::stored: return container(jit::block_at(*words));
    case Form::constant: return objects_.attr("constant")(layout.name);
    case Form::unbound: return {};
    case Form::text: {
      const nb::object text = python_text(session_.text(*words));
      return layout.is_numpy ? nb::handle(reinterpret_cast<PyObject*>(&PyUnicodeArrType_Type))(text) : text;
    }
    case Form::tuple: break;
    default: return nb::none();
  }
  // Only NumPy can be told to see pairs of floats as complex numbers.
  if (session_.gpu && arguments_ != nullptr && nb::cast<bool>(objects_.attr("is_complex_array")(layout.name)))
    return Export(objects_, session_).unpack(layout, words);
  nb::object parts = steal_or_throw(PyTuple_New(std::ssize(layout.parts)));
  for (Py_ssize_t i = 0; i < std::ssize(layout.parts); words += layout.parts[i++].words())
    PyTuple_SetItem(parts.ptr(), i, unpack(layout.parts[i], words).release().ptr());
  return layout.name.empty() ? parts : objects_.attr("record")(layout.name, parts);
}

nb::dict Export::attributes_of(const Block& instance) {
  const jit::Site& site = session_.manifest.sites[instance.site];
  nb::dict attributes;
  const Word* words = instance.data;
  for (std::size_t i = 0; i < site.attributes.size(); words += site.item.parts[i++].words()) {
    const bool is_wanted =
        instance.original == nullptr || std::ranges::count(site.assigned, site.attributes[i]) > 0;
    if (const nb::object value = is_wanted ? unpack(site.item.parts[i], words) : nb::object())
      attributes[site.attributes[i].c_str()] = value;
  }
  return attributes;
}

/// Those of a sequence or a set.
nb::list Export::items_of(const Block& block) {
  const jit::Site& site = session_.manifest.sites[block.site];
  nb::list items;
  for (Word i = 0; i < block.size; ++i) {
    if (!block.is_set) items.append(unpack(site.item, block.item(i)));
    if (block.is_set && *block.item(i) != 0) items.append(unpack(site.key, block.item(i) + 1));
  }
  return items;
}

nb::object Export::container(Block& block) {
  const jit::Site& site = session_.manifest.sites[block.site];
  if (const auto found = made_.find(&block); found != made_.end()) return found->second;
  nb::object object = nb::borrow(original_of(block));
  const bool is_frozen = site.name == "tuple" || site.name == "frozenset";
  if (object && (!site.is_changed || is_frozen)) return object;
  if (site.name == "tuple") return nb::tuple(items_of(block));
  if (site.name == "frozenset") return steal_or_throw(PyFrozenSet_New(items_of(block).ptr()));
  if (!object) {
    object = site.name == "list"   ? steal_or_throw(PyList_New(block.size))
             : site.name == "dict" ? steal_or_throw(PyDict_New())
                                   : objects_.attr("blank")(site.name, block.living - 1);
  }
  if (object.is_none()) return objects_.attr("record")(site.name, attributes_of(block));
  waiting_.push_back(&block);
  return made_[&block] = object;
}

void Export::fill(nb::handle object, const Block& block) {
  const jit::Site& site = session_.manifest.sites[block.site];
  if (site.is_instance()) return objects_.attr("assign")(object, attributes_of(block)), void();
  if (site.name == "list") {
    const nb::object items =
        block.original == nullptr ? nb::borrow(object) : steal_or_throw(PyList_New(block.size));
    advise_huge_pages(static_cast<void*>(PySequence_Fast_ITEMS(items.ptr())), block.size * sizeof(void*));
    for (Word i = 0; i < block.size; ++i)
      PyList_SET_ITEM(items.ptr(), i, unpack(site.item, block.item(i)).release().ptr());
    if (!items.is(object) && PyList_SetSlice(object.ptr(), 0, PY_SSIZE_T_MAX, items.ptr()) != 0)
      throw nb::python_error();
    return;
  }
  if (!site.is_dict()) return objects_.attr("refill")(object, items_of(block)), void();
  PyDict_Clear(object.ptr());
  const int item_offset = site.item_offset();
  for (Word i = 0; i < block.size; ++i) {
    if (*block.item(i) == 0) continue;
    const nb::object key = unpack(site.key, block.item(i) + 1);
    if (PyDict_SetItem(object.ptr(), key.ptr(), unpack(site.item, block.item(i) + item_offset).ptr()) != 0)
      throw nb::python_error();
  }
}

nb::object Export::all(const Layout& layout, const Word* words) {
  nb::object object = unpack(layout, words);
  for (; !waiting_.empty(); waiting_.pop_front()) fill(made_.at(waiting_.front()), *waiting_.front());
  return object;
}

void Export::write_back(const jit::Run& run) {
  for (Block* block : run.blocks()) {
    if (block->site >= 0 && block->original != nullptr) container(*block);
  }
  all({.form = Form::none}, nullptr);
}

}  // namespace hotloop::python
