#include "jit_objects.hpp"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/ndarrayobject.h>
// This one needs the types of the other.
#include <numpy/arrayscalars.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "hotloop/core/huge_pages.hpp"

namespace hotloop::python {
namespace {

using jit::Block;
using jit::Layout;
using jit::Word;
using Form = Layout::Form;

constexpr Py_ssize_t longest_tuple_in_words = 32;
constexpr std::string_view deque = "collections.deque";

nb::object made(void* object) {
  if (object == nullptr) throw nb::python_error();
  return nb::steal(static_cast<PyObject*>(object));
}

PyArrayObject* numpy_of(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }
nb::handle original_of(const Block& block) { return static_cast<PyObject*>(block.original); }

bool lies_on_gpu(const Block& block) { return block.mirror && block.mirror->home == jit::Mirror::Home::gpu; }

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

/// Whether two of its positions may have the same address. It errs towards yes.
bool may_overlap_itself(const Layout& layout, const Word* words) {
  std::vector<std::pair<Word, Word>> axes;
  axes.reserve(layout.rank);
  for (int axis = 0; axis < layout.rank; ++axis)
    axes.emplace_back(std::abs(words[jit::array_head_words + 2 * axis + 1]),
                      words[jit::array_head_words + 2 * axis]);
  std::ranges::sort(axes);
  Word span = words[2];
  for (const auto& [stride, extent] : axes) {
    if (extent > 1 && stride < span) return true;
    span += stride * (extent - 1);
  }
  return false;
}

/// Gives the block the bytes that the elements lie among.
void cover_elements(Block& block, const Layout& layout, const Word* words, bool is_dense) {
  Word low = words[1];
  Word high = low + words[2];
  bool is_empty = false;
  for (int axis = 0; axis < layout.rank; ++axis) {
    const Word extent = words[jit::array_head_words + 2 * axis];
    const Word stride = words[jit::array_head_words + 2 * axis + 1];
    (stride < 0 ? low : high) += stride * (extent - 1);
    is_empty = is_empty || extent == 0;
  }
  block.data = jit::memory_at<Word>(is_empty ? words[1] : low);
  block.size = is_empty ? 0 : high - low;
  block.overlaps_itself = !is_dense && may_overlap_itself(layout, words);
}

Word word_of_number(const Layout& layout, nb::handle number) {
  if (is_floating(layout.dtype)) return std::bit_cast<Word>(PyFloat_AsDouble(number.ptr()));
  if (layout.dtype == DType::boolean) return PyObject_IsTrue(number.ptr());
  const nb::object whole = made(PyNumber_Index(number.ptr()));
  if (layout.dtype == DType::uint64) return static_cast<Word>(PyLong_AsUnsignedLongLong(whole.ptr()));
  int overflow = 0;
  const Word word = PyLong_AsLongLongAndOverflow(whole.ptr(), &overflow);
  if (overflow != 0) fail(ErrorKind::overflow, "an int does not fit 64 bits; convert it to a float");
  return word;
}

nb::object number_of_word(const Layout& layout, Word word) {
  if (!layout.is_numpy) {
    if (layout.dtype == DType::boolean) return nb::bool_(word != 0);
    return made(layout.dtype == DType::int64 ? PyLong_FromLongLong(word)
                                             : PyFloat_FromDouble(std::bit_cast<double>(word)));
  }
  if (layout.dtype == DType::float64) {
    nb::object scalar = made(PyObject_New(PyDoubleScalarObject, &PyDoubleArrType_Type));
    PyArrayScalar_ASSIGN(scalar.ptr(), Double, std::bit_cast<double>(word));
    return scalar;
  }
  const nb::object dtype = to_python(layout.dtype);
  return visit_dtype(layout.dtype, [&]<class T>(T) {
    T value =
        std::is_floating_point_v<T> ? static_cast<T>(std::bit_cast<double>(word)) : static_cast<T>(word);
    return made(PyArray_Scalar(&value, reinterpret_cast<PyArray_Descr*>(dtype.ptr()), nullptr));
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
    PyArrayObject* const whole = numpy_of(original_of(block));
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
  nb::object array = made(PyArray_New(&PyArray_Type, layout.rank, shape.data(), type, strides.data(),
                                      jit::memory_at<void>(words[1]), static_cast<int>(words[2]),
                                      layout.is_read_only ? 0 : NPY_ARRAY_WRITEABLE, nullptr));
  nb::object base =
      is_numpys ? nb::borrow(original_of(block))
                : nb::capsule(new std::shared_ptr<void>(shared_data(block)), [](void* owner) noexcept {
                    delete static_cast<std::shared_ptr<void>*>(owner);
                  });
  if (PyArray_SetBaseObject(numpy_of(array), base.release().ptr()) != 0) throw nb::python_error();
  return array;
}

}  // namespace

void import_numpy_for_jit() {
  if (PyArray_ImportNumPyAPI() != 0) throw nb::python_error();
}

nb::object python_text(std::u32string_view text) {
  return made(PyUnicode_FromKindAndData(PyUnicode_4BYTE_KIND, text.data(), std::ssize(text)));
}

Word text_number(jit::Session& session, nb::handle text) {
  std::u32string characters(nb::len(text), U'\0');
  static_assert(sizeof(Py_UCS4) == sizeof(char32_t));
  if (PyUnicode_AsUCS4(text.ptr(), reinterpret_cast<Py_UCS4*>(characters.data()), std::ssize(characters),
                       0) == nullptr)
    throw nb::python_error();
  return session.number_of(characters);
}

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
      PyArray_IsScalar(x, Generic) && convert(made(PyArray_DescrFromScalar(x)), number.dtype)) {
    return plain(number);
  }
  const bool is_array =
      PyArray_CheckExact(x) || (PyArray_Check(x) && nb::cast<bool>(objects_.attr("is_plain_array")(object)));
  if (Layout array; is_array && describe_array(numpy_of(object), array)) return plain(array);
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
    if (sites[site].is_dict()) cover(made(PyDict_Values(contents.ptr())), site, false);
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

void Import::pack_array(const Layout& layout, nb::handle array, Word* words) {
  Block*& block = blocks_[array.ptr()];
  if (!PyArray_Check(array.ptr())) {
    require(block != nullptr, "an argument changed while it was read");
    const Array on_gpu = survey_.memory_of(array);
    words[1] = jit::word_of(on_gpu.raw()) - block->mirror->shift();
    words[2] = size_of(on_gpu.dtype());
    for (int axis = 0; axis < layout.rank; ++axis) {
      words[jit::array_head_words + 2 * axis] = on_gpu.extent(axis);
      words[jit::array_head_words + 2 * axis + 1] = on_gpu.stride(axis) * words[2];
    }
    cover_elements(*block, layout, words, on_gpu.is_contiguous());
  } else {
    PyArrayObject* const numpy = numpy_of(array);
    words[1] = jit::word_of(PyArray_DATA(numpy));
    words[2] = PyArray_ITEMSIZE(numpy);
    for (int axis = 0; axis < layout.rank; ++axis) {
      words[jit::array_head_words + 2 * axis] = PyArray_DIM(numpy, axis);
      words[jit::array_head_words + 2 * axis + 1] = PyArray_STRIDE(numpy, axis);
    }
    if (block == nullptr) {
      block = &run_.new_block();
      block->owner = keep_alive(array);
      block->original = array.ptr();
      cover_elements(*block, layout, words, PyArray_ISONESEGMENT(numpy));
      run_.note_bytes(block->size);
    }
  }
  words[0] = jit::word_of(block);
}

// A null object is an attribute that has not been set.
void Import::pack(const Layout& layout, nb::handle object, Word* words) {
  if (layout.form == Form::choice) {
    const Layout own = object ? survey_.head_of(object).layout : Layout{.form = Form::unbound};
    const auto part = std::ranges::find_if(layout.parts, [&](const Layout& x) { return are_alike(x, own); });
    require(part != layout.parts.end(), "an argument changed while it was read");
    std::fill_n(words, layout.words(), 0);
    words[0] = part - layout.parts.begin();
    pack(*part, object, words + 1);
  } else if (layout.form == Form::number) {
    words[0] = word_of_number(layout, object);
  } else if (layout.form == Form::text) {
    words[0] = text_number(run_.session(), object);
  } else if (layout.form == Form::array) {
    pack_array(layout, object, words);
  } else if (layout.form == Form::tuple) {
    const nb::object parts =
        PyTuple_CheckExact(object.ptr()) ? nb::borrow(object) : survey_.head_of(object).parts;
    for (std::size_t i = 0; i < layout.parts.size(); words += layout.parts[i++].words())
      pack(layout.parts[i], parts[i], words);
  } else if (layout.form == Form::stored) {
    Block*& block = blocks_[object.ptr()];
    if (block == nullptr) {
      block = &jit::block_at(run_.new_container(run_.session().manifest.sites.find(layout.site)));
      block->owner = keep_alive(object);
      block->original = object.ptr();
      // A tuple may be a key, whose hash is needed at once.
      if (layout.name == "tuple") {
        fill(object, *block);
      } else if (layout.name != "object") {
        waiting_.push_back(block);
      }
    }
    words[0] = jit::word_of(block);
  }
}

// Slot by slot, so that it has the order that it has in Python, and goes on to change as it would there.
void Import::fill_set(const PySetObject& source, Block& set) {
  run_.resize_set(jit::word_of(&set), source.mask);
  set.finger = source.finger;
  for (Word slot = 0; slot <= source.mask; ++slot) {
    const setentry& entry = source.table[slot];
    set.item(slot)[set.width - 1] = entry.hash;
    if (entry.key == nullptr || entry.hash == -1) continue;
    *set.item(slot) = 1;
    pack(*set.key, entry.key, set.item(slot) + 1);
  }
  run_.finish_set(set);
}

void Import::fill(nb::handle object, Block& container) {
  const jit::Site& site = run_.session().manifest.sites[container.site];
  if (site.is_set()) return fill_set(*reinterpret_cast<PySetObject*>(object.ptr()), container);
  const nb::object parts = survey_.head_of(object).parts;
  if (site.is_instance()) {
    run_.splice(jit::word_of(&container), 0, 0, 1);
    Word* words = container.data;
    for (std::size_t i = 0; i < site.attributes.size(); words += site.item.parts[i++].words())
      pack(site.item.parts[i], PyDict_GetItemString(parts.ptr(), site.attributes[i].c_str()), words);
    return;
  }
  run_.reserve(container, static_cast<Word>(nb::len(parts)));
  if (site.is_dict()) {
    std::vector<Word> key(site.key.words() + 1);
    for (const auto [name, value] : nb::borrow<nb::dict>(object)) {
      pack(site.key, name, key.data());
      pack(site.item, value, container.item(run_.insert_key(container, key.data())) + 1 + site.key.words());
    }
    return;
  }
  for (const nb::handle item : parts) {
    if (container.size < container.capacity) pack(site.item, item, container.item(container.size++));
  }
  if (site.name == deque && !object.attr("maxlen").is_none())
    jit::Run::limit(jit::word_of(&container), nb::cast<Word>(object.attr("maxlen")));
}

void Import::all(const Layout& layout, nb::handle object, Word* words) {
  pack(layout, object, words);
  for (; !waiting_.empty(); waiting_.pop_front()) fill(original_of(*waiting_.front()), *waiting_.front());
}

void Import::all_with_gpu(const Layout& layout, nb::handle object, Word* words) {
  std::vector<Block*> blocks;
  Arrays arrays;
  const auto borrow = [&](jit::Mirror::Home home) {
    const auto mirrors = run_.session().gpu->borrow(std::exchange(arrays, {}), home);
    for (std::size_t i = 0; i < mirrors.size(); ++i) blocks[i]->mirror = mirrors[i];
  };
  for (const nb::handle array : survey_.gpu_arrays) {
    blocks.push_back(blocks_[array.ptr()] = &run_.new_block());
    blocks.back()->original = array.ptr();
    arrays.push_back(survey_.memory_of(array));
  }
  borrow(jit::Mirror::Home::gpu);
  for (Block* block : std::exchange(blocks, {})) block->owner = block->mirror->room;
  all(layout, object, words);
  for (Block* block : run_.blocks()) {
    if (block->site >= 0 || block->mirror) continue;
    blocks.push_back(block);
    if (!convert(original_of(*block), arrays.emplace_back()))  // strings, which no GPU writes
      arrays.back() = Array(block->data, DType::uint8, {block->size}, {1}).read_only();
  }
  borrow(jit::Mirror::Home::host);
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
  nb::object parts = made(PyTuple_New(std::ssize(layout.parts)));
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
  if (site.name == "frozenset") return made(PyFrozenSet_New(items_of(block).ptr()));
  if (!object) {
    object = site.name == "list"   ? made(PyList_New(block.size))
             : site.name == "dict" ? made(PyDict_New())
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
    const nb::object items = block.original == nullptr ? nb::borrow(object) : made(PyList_New(block.size));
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
