#pragma once

#include <map>

#include "hotloop/formula/detail/builder.hpp"
#include "hotloop/formula/jit/session.hpp"
#include "hotloop/formula/tree.hpp"

namespace hotloop::formula::detail {

/// Appends a query or an order, which calls a member of Run. `site` is that of a container, or -1.
inline Scalar call_run(Builder& builder, Action action, std::string_view member, std::optional<Type> type,
                       std::vector<Scalar> operands, int site = -1) {
  const Scalar result = type ? builder.variable(*type) : Scalar{};
  builder.append({action, result.variable, site, member, std::move(operands)});
  return result;
}

}  // namespace hotloop::formula::detail

// The steps from a program to the C++ of a whole function.
namespace hotloop::formula::jit {

/// What is known of a loop before its body is looked at.
enum class Promise : std::uint8_t {
  none,
  by_user,      // prange: passes are independent wherever that cannot be checked
  independent,  // an operation on whole arrays
  rare,         // not worth the time to compile it twice
};

struct LoopNote {
  Place place;
  Promise promise = Promise::none;
  bool is_users = false;
};

struct Lowered {
  detail::Code code;
  Manifest manifest;
  std::vector<LoopNote> loops;              // by the number of a loop statement
  std::map<int, std::string> names;         // what the user calls some variables
  int argument_variables = 0;               // those below this hold the arguments
  std::vector<detail::Body> gpu_threads{};  // the code of each of the manifest's GPU loops
};

/// How one loop runs.
struct LoopReport {
  std::string file;
  int line = 0;
  bool is_users = false;  // or else it is part of an operation on arrays or containers
  bool on_threads = false;
  bool on_lanes = false;
  std::string reason;  // for what it is not
  bool on_gpu = false;
  std::string gpu_obstacle{};  // of a loop on threads, in a call with a GPU
  bool operator==(const LoopReport&) const = default;
};

/// `sites` are those of the arguments, which are a tuple with an item for each of the program's parameters.
Lowered lower(const Program& program, const Sites& sites, const Layout& arguments, bool has_gpu);

/// Gives each loop a faster form where it can, ahead of the loop itself, which does whatever passes are left.
std::vector<LoopReport> optimise(Lowered& function);

/// A translation unit that defines `entry_symbol` as an Entry (run.hpp).
std::string translation_unit(const Lowered& function);
/// One that defines `gpu_entry_symbol` as a GpuEntry (gpu.hpp). It is empty if no loop has code for a GPU.
std::string gpu_translation_unit(const Lowered& function);

}  // namespace hotloop::formula::jit
