#include "hotloop/formula/detail/kernel.hpp"

#include <algorithm>

#include "hotloop/core/progress.hpp"
#include "hotloop/formula/compiler.hpp"
#include "hotloop/formula/detail/analysis.hpp"
#include "hotloop/formula/detail/compaction.hpp"
#include "hotloop/formula/detail/interrupt.hpp"
#include "hotloop/formula/detail/lower.hpp"
#include "hotloop/formula/detail/per_cell.hpp"
#include "hotloop/formula/detail/unit.hpp"

namespace hotloop::formula::detail {
namespace {

[[noreturn]] void report_fault(const std::vector<Fault>& faults, std::int64_t key, const Shape& shape,
                               const Shape& origin) {
  const Fault& fault = faults.at(key & ((1 << fault_bits) - 1));
  if (shape.empty()) fail(fault.kind, fault.message);
  std::string element;
  Index rest = key >> fault_bits;
  for (int axis = shape.size() - 1; axis >= 0; rest /= shape[axis--]) {
    element.insert(
        0, concat(axis > 0 ? ", " : "", rest % shape[axis] + (axis < origin.size() ? origin[axis] : 0)));
  }
  fail(fault.kind, "element [", element, "]: ", fault.message);
}

/// A loan as the kernel reads it: in C order, and safe from what the kernel writes.
Array readable(const Array& loan, const Arrays& outputs, Memory memory) {
  const auto overwrites = [&](const Array& output) { return output.may_overlap(loan); };
  return (std::ranges::any_of(outputs, overwrites) ? loan.copy() : loan.contiguous()).to(memory);
}

}  // namespace

void report_float_errors(const std::vector<Site>& sites, const std::int64_t* status,
                         const std::function<void(const FloatError&)>& hear) {
  std::vector<const FloatError*> reported;
  for (int site = 0; site < std::ssize(sites); ++site) {
    for (int i = 0; i < std::ssize(sites[site]); ++i) {
      const FloatError& error = sites[site].at(i);
      const auto is_alike = [&](const FloatError* x) {
        return x->kind == error.kind && x->mode == error.mode;
      };
      if (status[status_word(site, i)] == 0 || error.mode == "ignore" ||
          std::ranges::any_of(reported, is_alike))
        continue;
      reported.push_back(&error);
      hear(error);
    }
  }
}

Kernel::Kernel(const Program& program, Signature signature, const Captures& captures,
               const std::vector<Shape>& shapes)
    : signature_(std::move(signature)) {
  Code code = lower(program, signature_, captures, shapes);
  if (signature_.pattern == Pattern::map && signature_.memory == Memory::host) allow_giving_up(code);
  if (code.faults.size() >> fault_bits != 0) fail(ErrorKind::unsupported, "the function is too large");
  results_ = {code.result_dtypes, code.returns_tuple};
  for (DType& dtype : results_.dtypes) {
    if (signature_.pattern == Pattern::reduce) dtype = result_dtype(signature_.reduction, dtype);
  }
  final_dtypes_ = state_dtypes(code, signature_);
  if (signature_.pattern == Pattern::accumulate) {
    for (const DType dtype : code.result_dtypes)
      final_dtypes_.push_back(is_floating(dtype) ? DType::float64 : dtype);
  }
  if (has_action(code.body, Action::check)) faults_ = code.faults;
  if (has_action(code.body, Action::signal)) sites_ = code.sites;
  keep_per_cell(code, signature_);
  emitted_ = emit(code);
  source_ = translation_unit(code, emitted_, signature_);
  has_loops_ = has_action(code.body, Action::loop);
  gives_up_ = has_action(code.body, Action::give_up);
  knowns_ = std::move(code.knowns);
}

void Kernel::call_entry(Launch& launch, const Shape& shape) {
  if (entry_ == nullptr) {
    const Uses uses = signature_.memory == Memory::host ? Uses::host_only : Uses::kokkos;
    entry_ = reinterpret_cast<Entry*>(compile_symbol(source_, entry_symbol, uses));
  }
  launch.interrupted = InterruptWatch::flag();
  if (!has_loops_) return entry_.load()(launch);
  const InterruptWatch watch;
  if (gives_up_) {
    map_in_passes(entry_, launch, shape);
  } else {
    entry_.load()(launch);
  }
  if (*launch.interrupted == 0) return;
  Task("formula", 1).note("interrupted");  // gives the observer the chance to throw its own exception
  fail(ErrorKind::cancelled, "interrupted");
}

void Kernel::run(const Function& function, const std::vector<long double>& known_values, Launch& launch,
                 const Arrays& inputs, const Shape& shape, const Shape& origin) {
  const auto word = [&](int known) { return bits_of({knowns_[known].type, -1, known_values[known]}); };
  launch.inputs.reserve(inputs.size());
  launch.numbers.reserve(emitted_.knowns.size() + inputs.size() + signature_.loans.size());
  for (const int known : emitted_.knowns) launch.numbers.push_back(word(known));
  for (const Array& input : inputs) {
    if (input.rank() > 0) {
      launch.inputs.push_back(input);
    } else {
      launch.numbers.push_back(word_of(input));
    }
  }
  const Memory memory = signature_.memory;
  Arrays loans;
  for (const Array& loan : function.captures().arrays) {
    const void* const address = loans.emplace_back(readable(loan, launch.outputs, memory)).raw();
    launch.numbers.push_back(reinterpret_cast<std::intptr_t>(address));
  }
  std::vector<std::int64_t> filled =
      emitted_.words.knowns.empty() ? std::vector<std::int64_t>() : emitted_.words.bits;
  for (const auto& [place, known] : emitted_.words.knowns) filled[place] = word(known);
  const std::vector<std::int64_t>& words = filled.empty() ? emitted_.words.bits : filled;
  const Array tables = words.empty() ? Array() : Array(words).to(memory);
  launch.tables = static_cast<const std::int64_t*>(tables.raw());

  std::vector<std::int64_t> flags(
      faults_.empty() && sites_.empty() && !gives_up_ ? 0 : status_word(static_cast<int>(sites_.size()), 0));
  if (!flags.empty()) flags[0] = no_fault;
  Array status = flags.empty() ? Array() : Array(flags).to(memory);
  launch.status = static_cast<std::int64_t*>(status.raw());

  // A fault leaves any number behind, which can make a sum overflow: then the fault is the cause.
  const auto check_elements = [&] {
    // Reading the status waits for a GPU.
    if (!status || (faults_.empty() && !function.options().on_float_error)) return;
    status = status.to(Memory::host);
    const std::int64_t key = *static_cast<const std::int64_t*>(status.raw());
    if (key != no_fault) report_fault(faults_, key, shape, origin);
  };
  try {
    call_entry(launch, shape);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::overflow) check_elements();
    throw;
  }
  check_elements();
  if (function.options().on_float_error)
    report_float_errors(sites_, static_cast<const std::int64_t*>(status.raw()),
                        function.options().on_float_error);
}

}  // namespace hotloop::formula::detail
