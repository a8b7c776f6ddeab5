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
using jit::Block;
using jit::Layout;
using jit::Word;
using Form = Layout::Form;

inline nb::handle original_of(const Block& block) { return static_cast<PyObject*>(block.original); }

/// What an object is, without what it holds.
struct Head {
  Layout layout;
  nb::object parts;  // the items of a container, the attributes of an instance, or the memory of a GPU array
};

/// Finds the layout of some arguments.
class Survey {
 public:
  explicit Survey(nb::handle objects);

  Layout arguments(std::span<const nb::object> values);
  const Head& head_of(nb::handle object);
  Array memory_of(nb::handle gpu_array);

  jit::Sites sites;
  std::string unsupported;  // what the first object is that can only be passed along
  std::vector<nb::handle> gpu_arrays;

 private:
  Layout layout_of(nb::handle object, const Layout& like);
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
  Import(Survey& survey, jit::Run& run);
  void all(const Layout& layout, nb::handle object, Word* words);
  /// The same for the arguments of a call with a GPU, which gets a mirror of each array among them.
  void all_with_gpu(const Layout& layout, nb::handle object, Word* words);

 private:
  void pack(const Layout& layout, nb::handle object, Word* words);
  void pack_array(const Layout& layout, nb::handle array, Word* words);
  void fill(nb::handle object, Block& container);
  void fill_set(const PySetObject& source, Block& set);

  Survey& survey_;
  jit::Run& run_;
  std::unordered_map<PyObject*, Block*> blocks_;
  std::deque<Block*> waiting_;
};

/// Words to objects. A container of the caller's becomes that very object, with its present contents.
class Export {
 public:
  /// With the survey of the arguments, it serves the caller, who gets GPU arrays if any were given.
  Export(nb::handle objects, jit::Session& session, Survey* arguments = nullptr);
  nb::object all(const Layout& layout, const Word* words);
  /// Brings up to date all of the caller's containers that the function may have changed.
  void write_back(const jit::Run& run);

 private:
  nb::object unpack(const Layout& layout, const Word* words);
  nb::object array(const Layout& layout, const Word* words);
  nb::object gpu_array(const Layout& layout, const Word* words);
  nb::object container(Block& block);
  nb::list items_of(const Block& block);
  nb::dict attributes_of(const Block& instance);
  void fill(nb::handle object, const Block& block);

  nb::handle objects_;
  jit::Session& session_;
  Survey* arguments_;
  std::unordered_map<const Block*, nb::object> made_;
  std::deque<const Block*> waiting_;
};

nb::object python_text(std::u32string_view text);
Word text_number(jit::Session& session, nb::handle text);

}  // namespace hotloop::python
