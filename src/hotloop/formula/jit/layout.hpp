#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "hotloop/core/dtype.hpp"

// The types of Python values, and how each lies in 64-bit words. Arguments, results and the items of
// containers all take this form, so the compiler, the run-time library and the binding agree by it alone.
namespace hotloop::formula::jit {

using Word = std::int64_t;

struct Layout {
  enum class Form : std::uint8_t {
    nothing,   // no value has been seen, as among the items of a list that stays empty
    unbound,   // an attribute that has not been set
    none,      //
    constant,  // a function, class or the like, which the program calls `name`
    number,    // an int64, or the bits of a double
    text,      // a position among the call's strings
    tuple,     // the parts in a row; `name` is the class of a named tuple
    array,     // block, address, size of an item, then extent and stride in bytes for each axis
    stored,    // the block of a container from `site`; `name` is as in Site
    choice,    // the position of one of the parts, then that part
  };

  Form form = Form::nothing;
  DType dtype = DType::float64;
  bool is_numpy = false;  // a number or a string
  bool has_text = false;  // an array of strings
  bool is_read_only = false;
  bool is_immutable = false;  // read-only by its type, as JAX's arrays are
  int rank = 0;
  int dense_axis = -1;          // its stride is the size of an item
  std::uint32_t unit_axes = 0;  // their extent is 1
  int site = -1;
  std::string name{};
  std::vector<Layout> parts{};

  [[nodiscard]] int words() const;
  /// Whether a value may refer to a block.
  [[nodiscard]] bool has_blocks() const;
  bool operator==(const Layout&) const = default;
};

inline constexpr int array_head_words = 3;

/// The class in the name of a site, without a defaultdict's factory.
inline std::string_view class_in(std::string_view name) { return name.substr(0, name.find(' ')); }
/// "dict" or "set" for those and their kin, and else the class.
std::string_view family_of(std::string_view name);

/// All the containers that one place makes, or that one argument holds at one depth. They share a layout.
struct Site {
  /// A class: "list", "tuple" (one of any length), "collections.deque", "collections.defaultdict int" and so
  /// on, or "#" and the number of a user's. A "cell" has the value of a variable, if that has one. An
  /// "object" is only passed along.
  std::string name;
  Layout key{};
  Layout item{};  // of an instance: a tuple of its attributes
  std::vector<std::string> attributes{};
  std::vector<std::string> assigned{};  // the attributes that the function sets
  bool is_changed = false;
  int merged_into = -1;

  [[nodiscard]] bool is_dict() const { return family_of(name) == "dict"; }
  [[nodiscard]] bool is_set() const { return family_of(name) == "set"; }
  [[nodiscard]] bool is_table() const { return is_dict() || is_set(); }
  [[nodiscard]] bool is_instance() const { return name.starts_with('#'); }
  /// A table's entry is a word that is not 0 while it lives, its key, and a dict's item or a set's hash.
  [[nodiscard]] int item_offset() const { return is_table() ? 1 + key.words() : 0; }
  [[nodiscard]] int width() const { return item_offset() + (is_set() ? 1 : item.words()); }
  bool operator==(const Site&) const = default;
};

/// Layouts only ever widen, and sites only merge, so repeating a compilation until nothing changes ends.
class Sites {
 public:
  int add(std::string name);
  /// A class has one site.
  int of_class(const std::string& name);
  [[nodiscard]] int find(int site) const;
  Site& operator[](int site) { return sites_[find(site)]; }
  const Site& operator[](int site) const { return sites_[find(site)]; }
  [[nodiscard]] int size() const { return static_cast<int>(sites_.size()); }

  /// One that covers them all.
  Layout joined(const std::vector<Layout>& layouts);
  /// Widens `wide` until it also covers `other`.
  void cover(Layout& wide, const Layout& other);
  void cover_item(int site, const Layout& other);
  void cover_key(int site, const Layout& other);
  void cover_attribute(int site, const std::string& name, const Layout& other, bool others_lack_it);
  void unite(int a, int b);
  void note_change(int site);
  void note_assignment(int site, const std::string& attribute);

  /// Counts the changes so far.
  [[nodiscard]] std::int64_t version() const { return version_; }
  bool operator==(const Sites& other) const { return sites_ == other.sites_; }

 private:
  void widen(Layout& wide, const Layout& other);
  void finish_uniting();

  std::vector<Site> sites_;
  std::vector<std::pair<int, int>> to_unite_;
  std::int64_t version_ = 0;
};

/// Whether one alternative of a choice can stand for both.
bool are_alike(const Layout& a, const Layout& b);

}  // namespace hotloop::formula::jit
