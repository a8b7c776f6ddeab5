#pragma once

#include <deque>
#include <map>
#include <unordered_map>

#include "bindings.hpp"
#include "hotloop/formula/jit/session.hpp"

// Python's objects in and out of a whole function (formula/jit/layout.hpp). Containers wait in queues, so
// that a long chain of them needs no deep stack. What is not built in goes to `Objects` in _jit/objects.py.
namespace hotloop::python {

namespace jit = formula::jit;

/// What an object is, without what it holds.
struct Head {
  jit::Layout layout;
  nb::object parts;  // the items of a container, the attributes of an instance, or the memory of a GPU array
};

/// Finds the layout of some arguments.
class Survey {
 public:
  explicit Survey(nb::handle objects) : objects_(objects) {}

  jit::Layout arguments(std::span<const nb::object> values);
  const Head& head_of(nb::handle object);
  Array memory_of(nb::handle gpu_array);

  jit::Sites sites;
  std::string unsupported;  // what the first object is that can only be passed along
  std::vector<nb::handle> gpu_arrays;

 private:
  jit::Layout layout_of(nb::handle object, const jit::Layout& like);
  void cover(nb::handle items, int site, bool as_keys);
  Head classified(nb::handle object);

  nb::handle objects_;
  Head plain_;
  std::unordered_map<PyObject*, std::pair<nb::object, Head>> heads_;  // those that took Python to tell
  std::unordered_map<PyObject*, int> seen_;
  std::deque<std::pair<nb::object, int>> waiting_;
};

/// Objects to words.
class Import {
 public:
  Import(Survey& survey, jit::Run& run) : survey_(survey), run_(run) {}
  void all(const jit::Layout& layout, nb::handle object, jit::Word* words);
  /// The same for the arguments of a call with a GPU, which gets a mirror of each array among them.
  void all_with_gpu(const jit::Layout& layout, nb::handle object, jit::Word* words);

 private:
  void pack(const jit::Layout& layout, nb::handle object, jit::Word* words);
  void pack_array(const jit::Layout& layout, nb::handle array, jit::Word* words);
  void fill(nb::handle object, jit::Block& container);
  void fill_set(const PySetObject& source, jit::Block& set);

  Survey& survey_;
  jit::Run& run_;
  std::unordered_map<PyObject*, jit::Block*> blocks_;
  std::deque<jit::Block*> waiting_;
};

/// Words to objects. A container of the caller's becomes that very object, with its present contents.
class Export {
 public:
  /// With the survey of the arguments, it serves the caller, who gets GPU arrays if any were given.
  Export(nb::handle objects, jit::Session& session, Survey* arguments = nullptr)
      : objects_(objects), session_(session), arguments_(arguments) {}
  nb::object all(const jit::Layout& layout, const jit::Word* words);
  /// Brings up to date all of the caller's containers that the function may have changed.
  void write_back(const jit::Run& run);

 private:
  nb::object unpack(const jit::Layout& layout, const jit::Word* words);
  nb::object array(const jit::Layout& layout, const jit::Word* words);
  nb::object gpu_array(const jit::Layout& layout, const jit::Word* words);
  nb::object container(jit::Block& block);
  nb::list items_of(const jit::Block& block);
  nb::dict attributes_of(const jit::Block& instance);
  void fill(nb::handle object, const jit::Block& block);

  nb::handle objects_;
  jit::Session& session_;
  Survey* arguments_;
  std::unordered_map<const jit::Block*, nb::object> made_;
  std::deque<const jit::Block*> waiting_;
};

nb::object python_text(std::u32string_view text);
jit::Word text_number(jit::Session& session, nb::handle text);
void import_numpy_for_jit();

}  // namespace hotloop::python
