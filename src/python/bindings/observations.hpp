#pragma once

#include <map>
#include <span>
#include <unordered_map>
#include <vector>

#include "bindings.hpp"

namespace hotloop::python {

// What was read from some Python objects, kept so that a later call can tell quickly that it would read
// the same. It knows nothing of functions: hotloop/_formula/capture.py decides what to read.
//
// An object that was read from may be replaced by another of its type that gives the same answers, so a
// lambda or a bound method that is made anew for each call still passes, and none is kept alive. Classes,
// modules and all that was not read from must stay the very same object, or an equal number or string.
class Observations {
 public:
  explicit Observations(std::span<const nb::handle> roots);

  // Each makes a read and notes its result. The first two give `missing()` if there is nothing there.
  nb::object attribute(nb::handle owner, nb::handle name);
  nb::object entry(nb::handle owner, nb::handle key);
  nb::list items(nb::handle iterable);
  nb::object contents(nb::handle array);  // a copy
  // Notes only the array's type and shape, and returns its position among the loans.
  int lend(nb::handle array);

  static nb::handle missing();
  [[nodiscard]] const std::vector<Array>& loans() const { return loans_; }

  // Ends the reading, and lets go of the objects that need not stay the same.
  void finish();
  // Whether the same reads from these roots give the same again. If so, `loans` has their lent arrays.
  bool hold_for(std::span<const nb::handle> roots, std::vector<Array>& loans) const;

 private:
  enum class How : std::uint8_t { fixed, attribute, entry, items, contents, loan };

  struct Read {
    How how = How::fixed;
    std::size_t owner = 0;             // among the findings
    nb::object key{};                  // or the fixed object, or the copy of the contents
    std::size_t first = 0, count = 0;  // its own findings
    DType dtype{};                     // of a loan
    Shape shape{};
  };

  enum class Must : std::uint8_t { be_equal, be_of_type, be_distinct_of_type, be_earlier };

  struct Finding {
    nb::object object;         // after finish(), only what `must` needs of it
    std::size_t earliest = 0;  // finding of the same object
    Must must = Must::be_equal;
  };

  class Replay;

  static nb::object look(How how, nb::handle owner, nb::handle key);
  void note(nb::handle object);
  std::size_t open(nb::handle owner);
  const Read& read(How how, nb::handle owner, nb::handle key = nb::handle());

  std::size_t roots_;
  std::vector<Read> reads_;
  std::vector<Finding> findings_;

  // These serve only until finish().
  std::unordered_map<PyObject*, std::size_t> earliest_;
  std::map<std::tuple<How, std::size_t, PyObject*>, std::size_t> made_;
  std::vector<Array> loans_;
};

}  // namespace hotloop::python
