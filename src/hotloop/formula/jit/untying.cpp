// Changes to a copy of a loop that untie its passes, under conditions that its guard then tests.
#include <algorithm>

#include "hotloop/formula/detail/analysis.hpp"
#include "hotloop/formula/jit/nest.hpp"

namespace hotloop::formula::detail {
namespace {

/// An element that all passes update, as in `out[i] += x[j]`, may be a reduction once it is in a variable.
/// This carries its value along the paths of a body. Its writes stay, and its reads become copies.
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
    for_each_statement(
        body, [&](const Statement& x) { found = found || (x.action == Action::write && is_access(x)); });
    return found;
  }

  Editor& editor_;
  const Statement& write_;
  std::map<int, Scalar> at_label_;
};

std::vector<Statement> elements_to_hold(Editor& editor, const Nest& nest) {
  std::vector<Statement> held;
  for (const Nest::Entry& entry : nest.entries) {
    const Statement& statement = *entry.statement;
    const std::vector<Scalar>& x = statement.operands;
    // The element is read before the loop, where such a condition may be all that says that it exists.
    if (statement.action == Action::when && !nest.varies(x[0]) && !is_failing_path(statement)) return {};
    if (statement.action != Action::write || statement.number >= 0 || nest.varies(x[0]) ||
        nest.varies(x[1]) ||
        std::ranges::any_of(held, [&](const Statement& other) { return same(other.operands[1], x[1]); }))
      continue;
    held.push_back(statement);
    held.back().operands[2] = editor.variable(x[2].type);
    if (editor.function.names.contains(x[0].variable))
      editor.function.names[held.back().operands[2].variable] = editor.function.names[x[0].variable];
  }
  return held;
}

std::set<int> operands_in(Body::const_iterator begin, Body::const_iterator end) {
  std::set<int> used;
  const auto note = [&](const Statement& statement) {
    for (const Scalar& x : statement.operands) {
      if (statement.action != Action::declare) used.insert(x.variable);
    }
  };
  for (; begin != end; ++begin) note(*begin), for_each_statement(begin->body, note);
  return used;
}

/// After `for k in range(n)`, k has its old value only if there was no pass. So the first value of a variable
/// that no pass of an inner loop reads is dropped, and that loop must then have a pass.
class Freshener {
 public:
  Freshener(const Nest& outer, Body& pass) : outer_(outer), pass_(pass) { visit(pass); }

  std::vector<Counting> entered;

 private:
  void visit(Body& body) {
    for (auto loop = body.begin(); loop != body.end(); ++loop) {
      visit(loop->body);
      const auto counting = loop->action == Action::loop ? counting_of(body, loop) : std::nullopt;
      if (!counting || !is_fixed(counting->start) || !is_fixed(counting->end)) continue;
      const std::set<int> used = operands_in(counting->first, loop->body.end());
      bool has_dropped = false;
      for (auto move = counting->last; move != loop->body.end(); ++move) {
        const auto start = std::ranges::find(body, move->target, &Statement::target);
        if (used.contains(move->target) || start == body.end() || is_fixed(start->operands[0])) continue;
        start->operands[0] = {start->operands[0].type};
        has_dropped = true;
      }
      if (has_dropped) entered.push_back(*counting);
      while (has_dropped) has_dropped = remove_computed(pass_, operands_in(pass_.begin(), pass_.end()));
    }
  }

  // The copy has later variables than any from before the loop.
  bool is_fixed(const Scalar& x) const { return !outer_.varies(x) && x.variable < first_own_; }

  static bool remove_computed(Body& body, const std::set<int>& used) {
    bool has_removed = body.remove_if([&](const Statement& x) {
      return x.action == Action::compute && !used.contains(x.target);
    }) > 0;
    for (Statement& statement : body) has_removed = remove_computed(statement.body, used) || has_removed;
    return has_removed;
  }

  const Nest& outer_;
  Body& pass_;
  int first_own_ = pass_.front().target;
};

}  // namespace

std::optional<Nest> untied(Editor& editor, const Nest& nest, Body::const_iterator loop, Body& copy) {
  std::vector<Statement> held = elements_to_hold(editor, nest);
  if (nest.leaves_early || (held.empty() && (nest.carried.empty() || nest.inner_loops.empty())))
    return std::nullopt;
  editor.write_into(copy, [&] {
    for (const auto& [variable, induction] : nest.inductions)
      editor.move({Type::integer, variable}, induction.start);
    Substitution renamed;
    editor.copy(loop, std::next(loop), renamed);
  });
  std::vector<Counting> entered = Freshener(nest, copy.back().body).entered;
  if (held.empty() && entered.empty()) return std::nullopt;
  for (const Statement& write : held) Holder(editor, write).carry(copy.back().body, write.operands[2]);
  editor.index(copy);
  const auto copied = std::prev(copy.end());
  Nest made(editor, copy, copied, counting_of(copy, copied).value(), std::move(held));
  made.entered = std::move(entered);
  return made;
}

}  // namespace hotloop::formula::detail
