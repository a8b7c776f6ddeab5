#include <algorithm>

#include "hotloop/formula/jit/stored.hpp"

namespace hotloop::formula {
namespace detail {

Whole::Whole(const Program& program, Findings& found)
    : Interpreter(program, found.shared_attributes, found.shapes), findings(found) {
  keeps_types_apart = true;
  manifest.failures.emplace_back();  // jit::passed_on
  for (const Node& entry : program.definitions.back().children) helpers_[entry.text] = &entry[0];
}

jit::Lowered Whole::compile(const jit::Layout& arguments, bool has_gpu) {
  manifest.has_gpu = has_gpu;
  int argument_variables = 0;
  try {
    const Value given = take_result(arguments);
    read_fixed_attributes(given, 0);
    argument_variables = next_variable();
    for (int index = 0; index < std::ssize(program_.definitions); ++index) {
      // An empty set stands for the results that a function under functools.cache remembers.
      if (program_.definitions[index].kind != Syntax::set) continue;
      const Step step(trail, program_.definitions[index]);
      definitions_[index] = new_container(*this, site_here("dict"));
    }
    const Value result = keep(run(given.items()));
    manifest.result = layout_of(result);
    give(pack(manifest.result, result));
  } catch (const PathEnded&) {  // NOLINT(bugprone-empty-catch): it can only raise, or never ends
  }
  manifest.sites = findings.sites;
  manifest.arguments = arguments;
  manifest.float_errors = code.sites;
  return {std::move(code), std::move(manifest), std::move(loops_), std::move(names_), argument_variables};
}

}  // namespace detail

jit::Lowered jit::lower(const Program& program, const Sites& sites, const Layout& arguments, bool has_gpu) {
  constexpr int most_passes = 60;
  detail::Findings findings{.sites = sites};
  for (int pass = 0; pass < most_passes; ++pass) {
    const std::size_t version = findings.version();
    try {
      Lowered lowered = detail::Whole(program, findings).compile(arguments, has_gpu);
      for (int site = 0; site < sites.size(); ++site) {
        const Site& callers = findings.sites[site];
        if (callers.is_changed && callers.item.has_blocks()) lowered.manifest.outlives_faults = true;
      }
      if (findings.version() == version) return lowered;
    } catch (const detail::StartOver&) {  // NOLINT(bugprone-empty-catch): the findings have grown
    } catch (const detail::Refusal& refusal) {
      if (findings.version() == version) fail(ErrorKind::unsupported, refusal.message);
    }
  }
  fail(ErrorKind::unsupported,
       "the types in this function keep growing, as when a tuple holds the one before it; use a list");
}

}  // namespace hotloop::formula
