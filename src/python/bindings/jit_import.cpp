#include <algorithm>
#include <bit>

#include "jit_objects.hpp"
#include "numpy_api.hpp"

namespace hotloop::python {
namespace {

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
  const nb::object whole = steal_or_throw(PyNumber_Index(number.ptr()));
  if (layout.dtype == DType::uint64) return static_cast<Word>(PyLong_AsUnsignedLongLong(whole.ptr()));
  int overflow = 0;
  const Word word = PyLong_AsLongLongAndOverflow(whole.ptr(), &overflow);
  if (overflow != 0) fail(ErrorKind::overflow, "an int does not fit 64 bits; convert it to a float");
  return word;
}

}  // namespace

Word text_number(jit::Session& session, nb::handle text) {
  std::u32string characters(nb::len(text), U'\0');
  static_assert(sizeof(Py_UCS4) == sizeof(char32_t));
  if (PyUnicode_AsUCS4(text.ptr(), reinterpret_cast<Py_UCS4*>(characters.data()), std::ssize(characters),
                       0) == nullptr)
    throw nb::python_error();
  return session.number_of(characters);
}

Import::Import(Survey& survey, jit::Run& run) : survey_(survey), run_(run) { import_numpy(); }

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
    PyArrayObject* const numpy = as_numpy(array);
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
  if (site.name == "collections.deque" && !object.attr("maxlen").is_none())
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

}  // namespace hotloop::python
