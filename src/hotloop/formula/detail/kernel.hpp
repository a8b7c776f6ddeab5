#pragma once

#include <atomic>

#include "hotloop/formula/detail/emit.hpp"
#include "hotloop/formula/detail/launch.hpp"
#include "hotloop/formula/detail/signature.hpp"
#include "hotloop/formula/formula.hpp"

namespace hotloop::formula::detail {

/// Each kind of error once, as NumPy reports them, from the first site that made it.
void report_float_errors(const std::vector<Site>& sites, const std::int64_t* status,
                         const std::function<void(const FloatError&)>& hear);

/// A function for one signature and one set of guards. It is compiled when it first runs.
class Kernel {
 public:
  /// The arguments are those of `lower`.
  Kernel(const Program& program, Signature signature, const Captures& captures,
         const std::vector<Shape>& shapes);

  const Signature& signature() const { return signature_; }
  const Results& results() const { return results_; }
  /// Of the totals or the state that a scan or running sum ends with.
  const std::vector<DType>& final_dtypes() const { return final_dtypes_; }
  const std::vector<Known>& knowns() const { return knowns_; }
  bool has_loops() const { return has_loops_; }

  /// Fills in the launch from the inputs and the values of the knowns, runs it, and reports what went wrong.
  /// `shape` is that of the elements, by which a fault is named.
  void run(const Function& function, const std::vector<long double>& known_values, Launch& launch,
           const Arrays& inputs, const Shape& shape, const Shape& origin);

 private:
  void call_entry(Launch& launch, const Shape& shape);

  Signature signature_;
  Results results_;
  std::vector<DType> final_dtypes_;
  std::vector<Known> knowns_;
  Emitted emitted_;
  std::string source_;
  std::vector<Fault> faults_;
  std::vector<Site> sites_;
  bool has_loops_ = false;
  bool gives_up_ = false;
  std::atomic<Entry*> entry_ = nullptr;
};

}  // namespace hotloop::formula::detail
