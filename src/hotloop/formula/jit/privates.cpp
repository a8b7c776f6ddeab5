// Arrays that every pass writes, but of which each chunk of passes can have its own.
#include <algorithm>
#include <cmath>

#include "hotloop/formula/jit/nest.hpp"
#include "hotloop/formula/jit/scalars.hpp"

namespace hotloop::formula::detail {
namespace {

using Accesses = std::vector<const Nest::Entry*>;

std::ptrdiff_t uses_of(const Nest& nest, int variable) {
  const auto uses = [&](const Nest::Entry& entry) {
    return std::ranges::count(entry.statement->operands, variable, &Scalar::variable) > 0;
  };
  return std::ranges::count_if(nest.entries, uses) +
         std::ranges::count_if(nest.carried,
                               [&](const auto& entry) { return entry.second.variable == variable; });
}

/// Whether each read only serves to write back, at once, a sum. Ints wrap, and so add in any order.
bool are_counts(const Editor& editor, const Nest& nest, const Accesses& accesses) {
  for (std::size_t i = 0; i < accesses.size(); i += 2) {
    if (i + 1 == accesses.size()) return false;
    const Statement& read = *accesses[i]->statement;
    const Statement& write = *accesses[i + 1]->statement;
    if (read.action != Action::read || write.action != Action::write ||
        !same(read.operands[1], write.operands[1]) ||
        (write.operands[2].type != Type::integer && write.operands[2].type != Type::real) ||
        accesses[i]->parent != accesses[i + 1]->parent) {
      return false;
    }
    const std::int64_t bits = 8 * size_of(dtype_named(write.operation).value());
    const long double half = std::ldexp(1.0L, static_cast<int>(bits) - 1);
    for (Scalar x = write.operands[2]; x.variable != read.target;) {
      const Statement* const step = editor.definition(x);
      if (step == nullptr || uses_of(nest, x.variable) != 1) return false;
      // A narrow int is cut to its bits, and gets its sign by (x ^ half) - half.
      const bool cuts = bits < 64 && ((step->operation == "&" && step->operands[1].is(2 * half - 1)) ||
                                      (step->operation == "^" && step->operands[1].is(half)));
      static const std::set<std::string_view> sums{"wrapping_add", "wrapping_subtract", "+", "-"};
      if (!cuts && !sums.contains(step->operation)) return false;
      if (same(step->operands[0], step->operands[1])) return false;
      x = step->operands[0];
    }
    if (uses_of(nest, read.target) != 1) return false;
  }
  return true;
}

/// Whether the data say where it goes. If not, a loop inside may well run in parallel with exact sums.
bool is_scattered(const Editor& editor, const Nest& nest, const Guard& guard, const Nest::Entry& access) {
  Scalar address = access.statement->operands[1];
  for (; editor.is_defined_by(address, "offset"); address = editor.definition(address)->operands[0]) {
    for (const auto& [variable, coefficient] : guard.form_of(editor.definition(address)->operands[1]).terms) {
      if (nest.order.contains(variable) && !editor.code.variables[variable].is_position) return true;
    }
  }
  return false;
}

/// The bytes that the first access writes in each pass before any is read, if it runs through a whole box.
std::optional<Scalar> bytes_filled(Editor& editor, const Nest& nest, const Guard& guard,
                                   const Accesses& accesses) {
  const Nest::Entry& fill = *accesses.front();
  if (fill.statement->action != Action::write || fill.is_conditional) return std::nullopt;
  const auto is_outside = [](const Nest::Entry& entry) { return entry.depth == 0; };
  const Nest::Entry* const after = std::find_if(&fill, nest.entries.data() + nest.entries.size(), is_outside);
  const auto is_elsewhere = [&](const Nest::Entry* other) {
    return other < after && !same(other->statement->operands[1], fill.statement->operands[1]);
  };
  if (std::ranges::any_of(accesses, is_elsewhere)) return std::nullopt;

  Scalar bytes = integer(size_of(dtype_named(fill.statement->operation).value()));
  std::set<OperandKey> axes;
  std::set<int> counters;
  Scalar address = fill.statement->operands[1];
  for (; nest.varies(address); address = editor.definition(address)->operands[0]) {
    if (!editor.is_defined_by(address, "offset")) return std::nullopt;
    const std::vector<Scalar>& x = editor.definition(address)->operands;
    const Linear position = guard.form_of(x[1]);
    if (position.terms.size() != 1 || nest.varies(x[2]) || !axes.insert(operand_key(x[2])).second)
      return std::nullopt;
    const int counter = position.terms.begin()->first;
    const auto loop = std::ranges::find_if(
        nest.inner_loops, [&](const auto& inner) { return inner.second.counter.variable == counter; });
    if (loop == nest.inner_loops.end() || !counters.insert(counter).second || !loop->second.start.is(0) ||
        nest.varies(loop->second.end))
      return std::nullopt;
    const auto last = std::ranges::find(nest.entries, &loop->first->body.back(), &Nest::Entry::statement);
    if (last->is_conditional || last->depth > fill.depth || &*last < &fill) return std::nullopt;
    bytes = times(editor, bytes, loop->second.end);
  }
  return std::ssize(counters) == fill.depth ? std::optional(bytes) : std::nullopt;
}

}  // namespace

std::optional<Independence::Private> as_private(Editor& editor, const Nest& nest, Guard& guard,
                                                const Scalar& block) {
  Accesses accesses;
  for (const Nest::Entry& entry : nest.entries) {
    const Statement& statement = *entry.statement;
    if (std::ranges::count(statement.operands, block.variable, &Scalar::variable) == 0 ||
        statement.operation == "overlap")
      continue;
    // Under another name it would not be replaced by the copy.
    if (statement.action != Action::read && statement.action != Action::write) return std::nullopt;
    accesses.push_back(&entry);
  }
  if (accesses.empty()) return std::nullopt;
  const DType dtype = dtype_named(accesses[0]->statement->operation).value();
  if (are_counts(editor, nest, accesses) &&
      (!is_floating(dtype) || is_scattered(editor, nest, guard, *accesses[0])))
    return {{block, dtype}};
  const auto bytes = bytes_filled(editor, nest, guard, accesses);
  if (!bytes) return std::nullopt;
  guard.require(editor.compare("==", *bytes, editor.query("bytes_of_array", Type::integer, {block})));
  return {{block}};
}

}  // namespace hotloop::formula::detail
