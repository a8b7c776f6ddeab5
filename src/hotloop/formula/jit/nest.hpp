#pragma once

#include "hotloop/formula/jit/editor.hpp"

namespace hotloop::formula::detail {

/// A loop that counts up by one to an end that is known before it.
struct Counting {
  Scalar counter;
  Scalar start;
  Scalar end;
  Body::const_iterator first;  // of a pass, after the test
  Body::const_iterator last;   // where the moves for the next pass begin
};

std::optional<Counting> counting_of(const Body& parent, Body::const_iterator loop);

/// What is inside a counting loop, at any depth.
struct Nest {
  struct Entry {
    const Statement* statement;
    const Body* parent;
    bool is_conditional;  // some passes may not reach it
    bool is_failing;      // on a path that can only raise
    int depth;            // in further loops
  };
  /// A variable that goes up by a constant in each pass.
  struct Induction {
    Scalar start;
    std::int64_t step;
  };

  Nest(const Editor& editor, const Body& parent, Body::const_iterator loop, const Counting& counts,
       std::vector<Statement> held_elements = {});

  [[nodiscard]] bool varies(const Scalar& x) const { return order.contains(x.variable); }

  Counting counting;
  std::vector<Entry> entries;
  std::map<int, int> order;       // of the variables that get values here; later ones may depend on earlier
  std::map<int, Scalar> carried;  // each with its value in the next pass; no inductions
  std::map<int, Induction> inductions;
  std::map<const Statement*, Counting> inner_loops;  // those that count
  std::vector<Statement> held;     // for each element that a carried variable stands for, the write of that
  std::vector<Entry> held_writes;  // the loop's own writes of them, which are not among the entries
  std::vector<Counting> entered;   // inner loops that must have a pass
  double weight = 0;
  bool has_loops = false;
  bool leaves_early = false;

 private:
  /// Returns whether it may leave a block that encloses the body.
  bool visit(const Body& body, Body::const_iterator begin, Body::const_iterator end, Entry around,
             int innermost);

  std::set<int> labels_;
};

// untying.cpp
/// The nest of a copy of the loop whose passes are less tied to each other, if there is one.
std::optional<Nest> untied(Editor& editor, const Nest& nest, Body::const_iterator loop, Body& copy);

/// constant + the sum of coefficient * variable.
struct Linear {
  std::map<int, std::int64_t> terms{};
  long double constant = 0;

  [[nodiscard]] Linear plus(const Linear& other, std::int64_t factor = 1) const;
  bool operator==(const Linear&) const = default;
};

/// The conditions, tested before a loop, under which its faster form is right. They come from the ranges that
/// its integers can take.
class Guard {
 public:
  /// Statements that it needs go to the editor's present body.
  Guard(Editor& editor, const Nest& nest);

  /// Finds the checks that it can make once for all passes.
  void take_over_checks();

  [[nodiscard]] Linear form_of(const Scalar& x) const;
  /// The least or the greatest value over all passes, in variables from before the loop.
  std::optional<Linear> bound(Linear form, bool is_upper);
  [[nodiscard]] Scalar value_of(const Linear& invariant);
  /// Each returns false if that can never be.
  bool require(const Scalar& condition);
  bool require_nonnegative(const std::optional<Linear>& form);
  /// A condition that is not required by itself.
  Scalar is_nonnegative(const Linear& form);

  /// Runs an action, and takes back what it required unless it returns true.
  bool attempt(const std::function<bool()>& action);
  Scalar condition();

  int pass;  // the variable that stands for the number of the pass in forms
  Substitution simplified;

 private:
  struct Conditions {
    std::map<int, std::int64_t> limits;  // of magnitudes, so that no form overflows
    std::map<std::map<int, std::int64_t>, long double> nonnegative;
    std::vector<Scalar> others;
  };

  std::optional<Linear> bound_of_variable(int variable, bool is_upper);
  std::optional<Linear> bound_of_product(const Statement& product, bool is_upper);
  [[nodiscard]] Linear end_of(const Counting& counting) const;
  void limit(const Linear& form);
  bool is_bounded(const Linear& form);
  bool assume(const Scalar& condition);
  bool assume_unstretched(const Scalar& step);
  void take_over_failing_path(const Nest::Entry& entry);

  Editor& editor_;
  const Nest& nest_;
  Conditions conditions_;
};

/// A variable that passes carry on, whose values from separate runs of passes can be put together.
struct Reduction {
  enum class Kind : std::uint8_t {
    sum,
    extreme,   // `relation` tells whether a value is better
    follower,  // is set wherever its `leader`, an extreme, is
    latch,     // is only ever set to one value
    last,      // is set anew in each pass
  };
  Scalar variable;
  Kind kind = Kind::sum;
  std::string_view relation{};
  int leader = -1;
  bool is_checked = false;  // a sum of Python's ints
};

/// What lets the passes of a loop run in any order, or else what stops them.
struct Independence {
  std::string obstacle;
  Scalar suits_threads = boolean(true);  // or else passes may only run side by side, on lanes
  bool keeps_held_apart = false;         // whether nothing else touches the held elements
  std::vector<Reduction> reductions;
  std::vector<Scalar> written;   // blocks from before the loop
  std::vector<Scalar> appended;  // lists
  /// An array of which each chunk gets its own: scratch space, or else counts or sums.
  struct Private {
    Scalar block;
    std::optional<DType> counts{};
  };
  std::vector<Private> privates;
};

// reductions.cpp
void find_reductions(const Editor& editor, const Nest& nest, Independence& found);
/// Spares a sum of small ints its tests for overflow.
void take_over_overflow(Editor& editor, const Nest& nest, Guard& guard, const Scalar& passes, Reduction& sum);
// privates.cpp
std::optional<Independence::Private> as_private(Editor& editor, const Nest& nest, Guard& guard,
                                                const Scalar& block);
// dependence.cpp
Independence independence_of(Editor& editor, const Nest& nest, Guard& guard, jit::Promise promise);

}  // namespace hotloop::formula::detail
