#pragma once

#include "hotloop/formula/jit/nest.hpp"

namespace hotloop::formula::detail {

/// a + b, and its rounding error exactly, by Knuth's method.
std::pair<Scalar, Scalar> two_sum(Builder& builder, const Scalar& a, const Scalar& b);

/// A loop's reductions over some of its passes: those of a chunk, or of each lane. A float sum is
/// compensated.
class Partials {
 public:
  /// Declares them, ready to go on from the values in `outer`, or from the loop's own variables. Passes
  /// are interleaved with those of other lanes, or of a GPU's other threads.
  Partials(Editor& editor, const std::vector<Reduction>& reductions, const Partials* outer,
           bool is_interleaved);

  /// Has a copy of a pass start from these.
  void enter_pass(Substitution& substitution) const;
  void leave_pass(const Nest& nest, const Substitution& substitution, const Scalar& pass);

  /// In a fixed order.
  [[nodiscard]] std::vector<Scalar> variables() const;
  /// Hands the `variables` of a chunk to Run::partial.
  void give() const;
  /// Takes in the `variables` of later passes, or of interleaved ones.
  void merge(const std::vector<Scalar>& later);
  /// Gives the results to the loop's own variables.
  void finish();

 private:
  struct Partial {
    Reduction reduction;
    Scalar first;  // before any pass
    Scalar value;
    Scalar extra;  // what a float sum has lost, or the pass in which an extreme was found
  };

  void add(Partial& sum, const Scalar& term);

  Editor& editor_;
  std::vector<Partial> partials_;
  bool is_interleaved_;
};

/// Marks what differs between the lanes of a pack whose first pass is `pass`. Positions and addresses that go
/// up evenly stay scalar, and their reads and writes get the step as a last operand.
void spread_over_lanes(Editor& editor, Body& pack, const Scalar& pass);

}  // namespace hotloop::formula::detail
