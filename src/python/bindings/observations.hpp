#pragma once

#include <map>
#include <span>
#include <unordered_map>
#include <vector>

#include "bindings.hpp"
#include "hotloop/formula/captures.hpp"
#include "hotloop/formula/float_error.hpp"
#include "hotloop/formula/tree.hpp"

namespace hotloop::python {

// What was read from some Python objects, kept so that a later call can tell quickly that it would read
// the same. It knows nothing of functions: hotloop/_formula/capture.py decides what to read.
//
// An object that was read from may be replaced by another of its type that gives the same answers, so a
// lambda or a bound method that is made anew for each call still passes, and none is kept alive. Classes,
// modules and all that was not read from must stay the very same object, or an equal number or string.
//
// If `lends`, an int or float that is read may be replaced by any other of its type. It is then returned as a
// Number, and each call passes its value on to the function.
class Observations {
 public:
  struct Number {
    std::size_t position;  // among the captured numbers
    nb::object value;
  };

  Observations(std::span<const nb::handle> roots, bool lends);

  // Each makes a read and notes its result. The first two give `missing()` if there is nothing there.
  nb::object attribute(nb::handle owner, nb::handle name, bool may_change);
  nb::object entry(nb::handle owner, nb::handle key);
  nb::list items(nb::handle iterable, bool may_change);
  nb::object contents(nb::handle array);  // a copy
  // Notes only the dtype and rank of an array, or of a list of floats or of ints. Returns its position among
  // the lent arrays, or None if kernels cannot read it as it is.
  nb::object lend(nb::handle array);

  // Lets any object of its type take its place. `hold_for` then gives them, in the order of these calls.
  void pass_on(nb::handle object) { passed_on_.push_back(open(object)); }

  static nb::handle missing();
  [[nodiscard]] const formula::Captures& captures() const { return captures_; }

  // Ends the reading, and lets go of the objects that need not stay the same.
  void finish();
  // Whether the same reads from these roots give the same again. If so, `captures` has what they lend.
  bool hold_for(std::span<const nb::handle> roots, formula::Captures& captures,
                std::vector<nb::object>* passed_on = nullptr) const;

 private:
  enum class How : std::uint8_t { fixed, attribute, entry, items, contents, loan };

  struct Read {
    How how = How::fixed;
    std::size_t owner = 0;             // among the findings
    nb::object key{};                  // or the fixed object, or the copy of the contents
    std::size_t first = 0, count = 0;  // its own findings
    DType dtype{};                     // of a loan
    int rank = 0;
  };

  enum class Must : std::uint8_t { be_equal, be_of_type, be_distinct_of_type, be_earlier, be_number };

  struct Finding {
    nb::object object;         // after finish(), only what `must` needs of it
    std::size_t earliest = 0;  // finding of the same object
    Must must = Must::be_equal;
    std::size_t number = 0;  // its position among the captured numbers
  };

  class Replay;

  static nb::object look(How how, nb::handle owner, nb::handle key);
  void note(nb::handle object, bool may_change = false);
  [[nodiscard]] nb::object found(std::size_t finding) const;
  std::size_t open(nb::handle owner);
  const Read& read(How how, nb::handle owner, nb::handle key = nb::handle(), bool may_change = false);

  std::size_t roots_;
  bool lends_;
  std::vector<Read> reads_;
  std::vector<Finding> findings_;
  std::vector<std::size_t> passed_on_;  // among those

  // These serve only until finish().
  std::unordered_map<PyObject*, std::size_t> earliest_;
  std::map<std::tuple<How, std::size_t, PyObject*, bool>, std::size_t> made_;
  formula::Captures captures_;
};

// From (kind, text, children, line, column), where the text is a str or bytes.
formula::Node formula_node(nb::handle tuple);
// Warns or raises, as NumPy's settings say.
void report_in_python(const formula::FloatError& error);

}  // namespace hotloop::python
