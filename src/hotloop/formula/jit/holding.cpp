// An element that all passes update, as in `out[i] += x[j]`, is held in a variable, and so may be a reduction.
#include <algorithm>

#include "hotloop/formula/detail/analysis.hpp"
#include "hotloop/formula/jit/nest.hpp"

namespace hotloop::formula::detail {
namespace {

/// Carries the value of one element along the paths of a body. Its writes stay, and its reads become copies.
class Holder {
 public:
  Holder(Editor& editor, const Statement& write) : editor_(editor), write_(write) {}

  Scalar visit(Body& body, Scalar value) {
    for (auto statement = body.begin(); statement != body.end(); ++statement) {
      if (is_access(*statement) && statement->action == Action::read) {
        *statement = {.target = statement->target, .operation = "copy", .operands = {value}};
      } else if (is_access(*statement)) {
        value = statement->operands[2];
      } else if (statement->action == Action::exit && at_label_.contains(statement->number)) {
        statement->body.push_back(move(at_label_.at(statement->number), value));
      } else if (statement->action == Action::when || !writes(statement->body)) {
        visit(statement->body, value);
      } else {
        const Scalar joined = editor_.variable(value.type);
        body.insert(statement, {.action = Action::declare, .operands = {joined}});
        if (statement->action == Action::loop) {
          body.insert(statement, move(joined, value));
          carry(statement->body, joined);
        } else {
          at_label_[statement->number] = joined;
          visit(statement->body, value);
        }
        value = joined;
      }
    }
    return value;
  }

  void carry(Body& loop, const Scalar& variable) {
    const Scalar next = visit(loop, variable);
    auto moves = loop.end();
    while (std::prev(moves)->action == Action::move) --moves;
    loop.insert(moves, move(variable, next));
  }

 private:
  static Statement move(const Scalar& target, const Scalar& value) {
    return {.action = Action::move, .target = target.variable, .operands = {value}};
  }
  bool is_access(const Statement& x) const {
    return (x.action == Action::read || x.action == Action::write) && same(x.operands[1], write_.operands[1]);
  }
  bool writes(const Body& body) const {
    bool found = false;
    for_each_statement(body, [&](const Statement& x) { found = found || (x.action == Action::write && is_access(x)); });
    return found;
  }

  Editor& editor_;
  const Statement& write_;
  std::map<int, Scalar> at_label_;
};

}  // namespace

std::optional<Nest> with_elements_held(Editor& editor, const Nest& nest, Body::const_iterator loop, Body& copy) {
  std::vector<Statement> held;
  for (const Nest::Entry& entry : nest.entries) {
    const Statement& statement = *entry.statement;
    const std::vector<Scalar>& x = statement.operands;
    // The element is read before the loop, where such a condition may be all that says that it exists.
    if (statement.action == Action::when && !nest.varies(x[0]) && !is_failing_path(statement)) return std::nullopt;
    if (statement.action != Action::write || statement.number >= 0 || nest.varies(x[0]) || nest.varies(x[1]) ||
        std::ranges::any_of(held, [&](const Statement& other) { return same(other.operands[1], x[1]); }))
      continue;
    held.push_back(statement);
    held.back().operands[2] = editor.variable(x[2].type);
    if (editor.function.names.contains(x[0].variable))
      editor.function.names[held.back().operands[2].variable] = editor.function.names[x[0].variable];
  }
  if (held.empty() || nest.leaves_early) return std::nullopt;
  editor.write_into(copy, [&] {
    for (const auto& [variable, induction] : nest.inductions) editor.move({Type::integer, variable}, induction.start);
    Substitution renamed;
    editor.copy(loop, std::next(loop), renamed);
  });
  for (const Statement& write : held) Holder(editor, write).carry(copy.back().body, write.operands[2]);
  editor.index(copy);
  const auto copied = std::prev(copy.end());
  return Nest(editor, copy, copied, counting_of(copy, copied).value(), std::move(held));
}

}  // namespace hotloop::formula::detail
