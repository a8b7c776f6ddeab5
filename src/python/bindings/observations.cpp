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

Observations::Observations(std::span<const nb::handle> roots) : roots_(roots.size()) {
  for (const nb::handle root : roots) note(root);
}

void Observations::note(nb::handle object) {
  findings_.push_back(
      {nb::borrow(object), earliest_.try_emplace(object.ptr(), findings_.size()).first->second});
}

// An owner that no read has led to is a fixed part of the observations.
std::size_t Observations::open(nb::handle owner) {
  if (!earliest_.contains(owner.ptr())) {
    reads_.push_back({.key = nb::borrow(owner), .first = findings_.size(), .count = 1});
    note(owner);
  }
  return earliest_.at(owner.ptr());
}

const Observations::Read& Observations::read(How how, nb::handle owner, nb::handle key) {
  const std::size_t place = open(owner);
  const auto question = std::tuple(how, place, key.ptr());
  if (const auto made = made_.find(question); made != made_.end()) return reads_[made->second];

  Read read{how, place, nb::borrow(key), findings_.size()};
  if (how == How::contents) {
    read.key = owner.attr("copy")();
  } else if (how == How::loan) {
    const Array& loan = loans_.emplace_back(nb::cast<Array>(owner));
    read.dtype = loan.dtype();
    read.shape = loan.shape();
    read.key = nb::int_(loans_.size() - 1);
  } else if (how == How::items) {
    for (const nb::handle item : look(how, owner, key)) note(item);
  } else {
    note(look(how, owner, key));
  }
  read.count = findings_.size() - read.first;
  made_[question] = reads_.size();
  return reads_.emplace_back(std::move(read));
}

nb::object Observations::attribute(nb::handle owner, nb::handle name) {
  PyObject* interned = name.inc_ref().ptr();
  PyUnicode_InternInPlace(&interned);
  return findings_[read(How::attribute, owner, nb::steal(interned)).first].object;
}

nb::object Observations::entry(nb::handle owner, nb::handle key) {
  return findings_[read(How::entry, owner, key).first].object;
}

nb::list Observations::items(nb::handle iterable) {
  const Read& made = read(How::items, iterable);
  nb::list result;
  for (const Finding& finding : std::span(findings_).subspan(made.first, made.count))
    result.append(finding.object);
  return result;
}

nb::object Observations::contents(nb::handle array) { return read(How::contents, array).key; }
int Observations::lend(nb::handle array) { return nb::cast<int>(read(How::loan, array).key); }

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
  for (std::size_t i = 0; i < findings_.size(); ++i) {
    Finding& finding = findings_[i];
    if (findings_[finding.earliest].must == Must::be_equal) continue;
    if (finding.earliest < i) finding.must = Must::be_earlier;
    finding.object = nb::borrow(finding.object.type());
  }
  earliest_ = {};
  made_ = {};
  loans_ = {};
}

class Observations::Replay {
 public:
  Replay(const std::vector<Finding>& findings, std::vector<Array>& loans)
      : findings_(findings), loans_(loans) {
    found_.reserve(findings.size());
  }

  bool accepts(nb::object object) {
    const Finding& finding = findings_[found_.size()];
    PyObject* const found = found_.emplace_back(std::move(object)).ptr();
    if (finding.must == Must::be_equal) return are_equal_values(found, finding.object.ptr());
    if (finding.must == Must::be_earlier) return found_[finding.earliest].is(found);
    return finding.object.is(Py_TYPE(found));
  }

  bool repeats(const Read& read) {
    if (read.how == How::fixed) return accepts(read.key);
    const nb::handle owner = found_[read.owner];
    if (read.how == How::contents) return have_same_contents(owner, read.key);
    if (read.how == How::loan) {
      Array& loan = loans_.emplace_back();
      return convert(owner, loan) && loan.dtype() == read.dtype && loan.shape() == read.shape;
    }
    nb::object result = look(read.how, owner, read.key);
    if (read.how != How::items) return accepts(std::move(result));
    if (static_cast<std::size_t>(PySequence_Fast_GET_SIZE(result.ptr())) != read.count) return false;
    return std::ranges::all_of(std::span(PySequence_Fast_ITEMS(result.ptr()), read.count),
                               [&](PyObject* item) { return accepts(nb::borrow(item)); });
  }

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
  std::vector<Array>& loans_;
  std::vector<nb::object> found_;
};

bool Observations::hold_for(std::span<const nb::handle> roots, std::vector<Array>& loans) const {
  loans.clear();
  Replay replay(findings_, loans);
  return roots.size() == roots_ &&
         std::ranges::all_of(roots, [&](nb::handle root) { return replay.accepts(nb::borrow(root)); }) &&
         std::ranges::all_of(reads_, [&](const Read& read) { return replay.repeats(read); }) &&
         replay.are_distinct();
}

}  // namespace hotloop::python
