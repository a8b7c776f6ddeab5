#include <algorithm>

#include "hotloop/formula/jit/whole.hpp"

namespace hotloop::formula {
namespace detail {

Whole::Whole(const Program& program, Findings& found)
    : Interpreter(program, found.shared_attributes, found.shapes), findings(found) {
  keeps_types_apart = true;
  // NumPy's floats neither raise nor warn here, and Python's have checks of their own.
  errstate = {{"divide", "ignore"}, {"over", "ignore"}, {"invalid", "ignore"}};
  manifest.failures.emplace_back();  // jit::passed_on
  for (const Node& entry : program.definitions.back().children) helpers_[entry.text] = &entry[0];
}

jit::Lowered Whole::compile(const jit::Layout& arguments) {
  int argument_variables = 0;
  try {
    const Value given = take_result(arguments);
    read_fixed_attributes(given, 0);
    argument_variables = next_variable();
    const Value result = keep(run(given.items()));
    manifest.result = layout_of(result);
    give(pack(manifest.result, result));
  } catch (const PathEnded&) {  // NOLINT(bugprone-empty-catch): it can only raise, or never ends
  }
  manifest.sites = findings.sites;
  manifest.arguments = arguments;
  return {std::move(code), std::move(manifest), std::move(loops_), std::move(names_), argument_variables};
}

}  // namespace detail

jit::Lowered jit::lower(const Program& program, const Sites& sites, const Layout& arguments) {
  constexpr int most_passes = 60;
  detail::Findings findings{.sites = sites};
  for (int pass = 0; pass < most_passes; ++pass) {
    const std::size_t version = findings.version();
    try {
      Lowered lowered = detail::Whole(program, findings).compile(arguments);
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
