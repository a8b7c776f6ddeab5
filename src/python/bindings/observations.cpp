#include "observations.hpp"

#include <bit>

namespace hotloop::python {
namespace {

bool are_equal_values(PyObject* a, PyObject* b) {
  if (a == b) return true;
  if (Py_TYPE(a) != Py_TYPE(b)) return false;
  // By bits, as 0.0 equals -0.0 and NaN equals nothing.
  if (PyFloat_CheckExact(a))
    return std::bit_cast<std::int64_t>(PyFloat_AS_DOUBLE(a)) ==
           std::bit_cast<std::int64_t>(PyFloat_AS_DOUBLE(b));
  return (PyLong_CheckExact(a) || PyUnicode_CheckExact(a)) && PyObject_RichCompareBool(a, b, Py_EQ) == 1;
}

// Appends the word of an int that int64 holds, of a float, or of one of NumPy's. Bools choose between paths
// of the code, so they are better as constants.
bool capture_number(nb::handle object, formula::Captures& captures) {
  Array number;
  if (PySequence_Check(object.ptr()) != 0 || !borrow_plain(object, number)) return false;
  if (number.dtype() == DType::boolean || number.dtype() == DType::uint64) return false;
  captures.numbers.push_back(formula::word_of(number));
  return true;
}

// uint64 would need a look at the values.
bool capture_array(nb::handle object, formula::Captures& captures) {
  Array array;
  if (!convert(object, array) && !borrow_plain(object, array)) return false;
  if (array.size() == 0 || array.dtype() == DType::uint64) return false;
  captures.arrays.push_back(std::move(array));
  return true;
}

}  // namespace

nb::handle Observations::missing() {
  static const nb::handle marker = nb::handle(&PyBaseObject_Type)().release();
  return marker;
}

// For `items`, the result is a list or a tuple.
nb::object Observations::look(How how, nb::handle owner, nb::handle key) {
  PyObject* found = nullptr;
  if (how == How::items) {
    found = PySequence_Fast(owner.ptr(), "expected an iterable");
  } else if (how == How::attribute) {
    found = PyObject_GetAttr(owner.ptr(), key.ptr());
  } else if (PyDict_CheckExact(owner.ptr())) {
    found = Py_XNewRef(PyDict_GetItemWithError(owner.ptr(), key.ptr()));
  } else {
    found = PyObject_GetItem(owner.ptr(), key.ptr());
  }
  if (found != nullptr) return nb::steal(found);
  if (PyErr_Occurred() != nullptr) {
    // An empty cell raises ValueError.
    const bool is_absent = how != How::items && (PyErr_ExceptionMatches(PyExc_AttributeError) != 0 ||
                                                 PyErr_ExceptionMatches(PyExc_KeyError) != 0 ||
                                                 PyErr_ExceptionMatches(PyExc_ValueError) != 0);
    if (!is_absent) throw nb::python_error();
    PyErr_Clear();
  }
  return nb::borrow(missing());
}

Observations::Observations(std::span<const nb::handle> roots, bool lends)
    : roots_(roots.size()), lends_(lends) {
  for (const nb::handle root : roots) note(root);
}

void Observations::note(nb::handle object, bool may_change) {
  if (may_change && lends_ && capture_number(object, captures_)) {
    findings_.push_back(
        {nb::borrow(object), findings_.size(), Must::be_number, captures_.numbers.size() - 1});
    return;
  }
  findings_.push_back(
      {nb::borrow(object), earliest_.try_emplace(object.ptr(), findings_.size()).first->second});
}

nb::object Observations::found(std::size_t finding) const {
  const Finding& it = findings_[finding];
  return it.must == Must::be_number ? nb::cast(Number{it.number, it.object}) : it.object;
}

// An owner that no read has led to is a fixed part of the observations.
std::size_t Observations::open(nb::handle owner) {
  if (!earliest_.contains(owner.ptr())) {
    reads_.push_back({.key = nb::borrow(owner), .first = findings_.size(), .count = 1});
    note(owner);
  }
  return earliest_.at(owner.ptr());
}

const Observations::Read& Observations::read(How how, nb::handle owner, nb::handle key, bool may_change) {
  const std::size_t place = open(owner);
  const auto question = std::tuple(how, place, key.ptr(), may_change);
  if (const auto made = made_.find(question); made != made_.end()) return reads_[made->second];

  Read read{how, place, nb::borrow(key), findings_.size()};
  if (how == How::contents) {
    read.key = owner.attr("copy")();
  } else if (how == How::loan) {
    read.key = nb::none();
    if (lends_ && capture_array(owner, captures_)) {
      read.dtype = captures_.arrays.back().dtype();
      read.rank = captures_.arrays.back().rank();
      read.key = nb::int_(captures_.arrays.size() - 1);
    }
  } else if (how == How::items) {
    for (const nb::handle item : look(how, owner, key)) note(item, may_change);
  } else {
    note(look(how, owner, key), may_change);
  }
  read.count = findings_.size() - read.first;
  made_[question] = reads_.size();
  return reads_.emplace_back(std::move(read));
}

nb::object Observations::attribute(nb::handle owner, nb::handle name, bool may_change) {
  PyObject* interned = name.inc_ref().ptr();
  PyUnicode_InternInPlace(&interned);
  return found(read(How::attribute, owner, nb::steal(interned), may_change).first);
}

nb::object Observations::entry(nb::handle owner, nb::handle key) {
  return found(read(How::entry, owner, key, true).first);
}

nb::list Observations::items(nb::handle iterable, bool may_change) {
  const Read& made = read(How::items, iterable, nb::handle(), may_change);
  nb::list result;
  for (std::size_t i = 0; i < made.count; ++i) result.append(found(made.first + i));
  return result;
}

nb::object Observations::contents(nb::handle array) { return read(How::contents, array).key; }
nb::object Observations::lend(nb::handle array) { return read(How::loan, array).key; }

void Observations::finish() {
  std::vector<bool> is_fixed(findings_.size());
  for (const Read& read : reads_) {
    if (read.how == How::fixed) {
      is_fixed[read.first] = true;
      continue;
    }
    PyObject* const owner = findings_[read.owner].object.ptr();
    if (is_fixed[read.owner] || PyType_Check(owner) || PyModule_Check(owner)) continue;
    // Whether two lists or instances are one and the same shows in a function; for tuples it does not.
    findings_[read.owner].must = PyTuple_Check(owner) ? Must::be_of_type : Must::be_distinct_of_type;
  }
  for (const std::size_t finding : passed_on_) findings_[finding].must = Must::be_of_type;
  for (std::size_t i = 0; i < findings_.size(); ++i) {
    Finding& finding = findings_[i];
    if (findings_[finding.earliest].must == Must::be_equal) continue;
    if (finding.earliest < i) finding.must = Must::be_earlier;
    finding.object = nb::borrow(finding.object.type());
  }
  earliest_ = {};
  made_ = {};
  captures_ = {};
}

class Observations::Replay {
 public:
  Replay(const std::vector<Finding>& findings, formula::Captures& captures)
      : findings_(findings), captures_(captures) {
    found_.reserve(findings.size());
  }

  bool accepts(nb::object object) {
    const Finding& finding = findings_[found_.size()];
    PyObject* const found = found_.emplace_back(std::move(object)).ptr();
    if (finding.must == Must::be_equal) return are_equal_values(found, finding.object.ptr());
    if (finding.must == Must::be_earlier) return found_[finding.earliest].is(found);
    return finding.object.is(Py_TYPE(found)) &&
           (finding.must != Must::be_number || capture_number(found, captures_));
  }

  bool repeats(const Read& read) {
    if (read.how == How::fixed) return accepts(read.key);
    const nb::handle owner = found_[read.owner];
    if (read.how == How::contents) return have_same_contents(owner, read.key);
    if (read.how == How::loan) {
      if (!capture_array(owner, captures_)) return read.key.is_none();
      return !read.key.is_none() && captures_.arrays.back().dtype() == read.dtype &&
             captures_.arrays.back().rank() == read.rank;
    }
    nb::object result = look(read.how, owner, read.key);
    if (read.how != How::items) return accepts(std::move(result));
    if (static_cast<std::size_t>(PySequence_Fast_GET_SIZE(result.ptr())) != read.count) return false;
    return std::ranges::all_of(std::span(PySequence_Fast_ITEMS(result.ptr()), read.count),
                               [&](PyObject* item) { return accepts(nb::borrow(item)); });
  }

  [[nodiscard]] const nb::object& found(std::size_t finding) const { return found_[finding]; }

  [[nodiscard]] bool are_distinct() const {
    std::vector<PyObject*> objects;
    objects.reserve(found_.size());
    for (std::size_t i = 0; i < found_.size(); ++i) {
      if (findings_[i].must == Must::be_distinct_of_type) objects.push_back(found_[i].ptr());
    }
    std::ranges::sort(objects);
    return std::ranges::adjacent_find(objects) == objects.end();
  }

 private:
  const std::vector<Finding>& findings_;
  formula::Captures& captures_;
  std::vector<nb::object> found_;
};

bool Observations::hold_for(std::span<const nb::handle> roots, formula::Captures& captures,
                            std::vector<nb::object>* passed_on) const {
  captures.numbers.clear();
  captures.arrays.clear();
  Replay replay(findings_, captures);
  const bool holds =
      roots.size() == roots_ &&
      std::ranges::all_of(roots, [&](nb::handle root) { return replay.accepts(nb::borrow(root)); }) &&
      std::ranges::all_of(reads_, [&](const Read& read) { return replay.repeats(read); }) &&
      replay.are_distinct();
  for (std::size_t i = 0; holds && i < passed_on_.size(); ++i)
    passed_on->push_back(replay.found(passed_on_[i]));
  return holds;
}

}  // namespace hotloop::python
