#include "hotloop/formula/jit/editor.hpp"

#include <algorithm>

#include "hotloop/formula/detail/analysis.hpp"

namespace hotloop::formula::detail {

bool is_failing_path(const Statement& statement) {
  if (statement.action != Action::when || statement.body.empty()) return false;
  const Statement& last = statement.body.back();
  return last.action == Action::check && last.operands[0].is(0) &&
         std::ranges::none_of(
             statement.body, [](const Statement& x) { return !x.body.empty() || x.action == Action::write; });
}

Editor::Editor(jit::Lowered& lowered) : function(lowered) { code = std::move(lowered.code); }

void Editor::write_into(Body& body, const std::function<void()>& write) {
  const Scoped inside(body_, &body);
  write();
}

Scalar Editor::declare(const Scalar& first) {
  const Scalar declared = variable(first.type);
  append({.action = Action::declare, .operands = {declared}});
  move(declared, first);
  return declared;
}

void Editor::move(const Scalar& target, const Scalar& value) {
  append({.action = Action::move, .target = target.variable, .operands = {value}});
}

Scalar Editor::read_back(const Statement& write) {
  const Scalar value = variable(write.operands[2].type);
  append(
      {Action::read, value.variable, write.number, write.operation, {write.operands[0], write.operands[1]}});
  return value;
}

void Editor::rewrite(Body& body, const std::function<void(Statement&)>& change) {
  for (auto statement = body.begin(); statement != body.end(); ++statement) {
    Body before;
    write_into(before, [&] { change(*statement); });
    body.splice(statement, before);
    rewrite(statement->body, change);
  }
}

void Editor::copy(Body::const_iterator begin, Body::const_iterator end, Substitution& substitution) {
  std::map<int, int> labels;
  copy(begin, end, substitution, labels);
}

void Editor::copy(Body::const_iterator begin, Body::const_iterator end, Substitution& substitution,
                  std::map<int, int>& labels) {
  const auto renew = [&](int old) {
    const Scalar fresh = variable(code.variables[old].type);
    code.variables[fresh.variable] = code.variables[old];
    if (function.names.contains(old)) function.names[fresh.variable] = function.names[old];
    return substitution.values[old] = fresh;
  };
  for (auto original = begin; original != end; ++original) {
    if (substitution.omitted.contains(&*original)) continue;
    Statement made{original->action, original->target, original->number, original->operation,
                   original->operands};
    for (Scalar& operand : made.operands)
      operand = made.action == Action::declare ? renew(operand.variable) : substitution(operand);
    const bool times_one = made.operation == "wrapping_multiply" && made.operands[1].is(1);
    if (times_one || substitution.transparent.contains(&*original)) {
      substitution.values[made.target] = made.operands[0];
      continue;
    }
    if (made.target >= 0)
      made.target =
          (made.action == Action::move ? substitution(target_of(code, made)) : renew(made.target)).variable;
    if (made.action == Action::block) labels[original->number] = code.labels++;
    if ((made.action == Action::block || made.action == Action::exit) && labels.contains(made.number))
      made.number = labels[made.number];
    const Scoped inside(body_, &append(std::move(made)).body);
    copy(original->body.begin(), original->body.end(), substitution, labels);
  }
}

void Editor::index(const Body& body) {
  for_each_statement(body, [&](const Statement& statement) {
    if (statement.action == Action::declare) {
      for (const Scalar& declared : statement.operands)
        declarations_[declared.variable] = statement.operands[0].variable;
    } else if (statement.action == Action::move) {
      if (statement.operands[0].is_variable())
        moves_[statement.target].insert(statement.operands[0].variable);
    } else if (statement.target >= 0) {
      definitions_[statement.target] = statement;
    }
  });
}

const Statement* Editor::definition(const Scalar& x) const {
  const auto found = definitions_.find(x.variable);
  return found == definitions_.end() ? nullptr : &found->second;
}

bool Editor::is_defined_by(const Scalar& x, std::string_view operation) const {
  const Statement* const statement = definition(x);
  return statement != nullptr && statement->operation == operation;
}

int Editor::declaration_of(int variable) const {
  return declarations_.contains(variable) ? declarations_.at(variable) : -1;
}

std::set<int> Editor::sources_of(const Scalar& x) const {
  std::set<int> seen;
  std::set<int> sources;
  const std::function<void(int)> follow = [&](int variable) {
    if (variable < 0 || !seen.insert(variable).second) return;
    const Statement* const statement = definition({Type::integer, variable});
    if (moves_.contains(variable)) {
      std::ranges::for_each(moves_.at(variable), follow);
    } else if (statement != nullptr && (statement->operation == "copy" || statement->operation == "choose")) {
      follow(statement->operands.back().variable);
      if (statement->operation == "choose") follow(statement->operands[1].variable);
    } else {
      sources.insert(variable);
    }
  };
  follow(x.variable);
  return sources;
}

bool Editor::are_apart(const Scalar& a, const Scalar& b) const {
  const auto is_new = [&](const Scalar& x) { return is_defined_by(x, "new_array"); };
  // The function's own arguments are taken first.
  const auto is_other = [&](const Scalar& x) {
    return is_new(x) || x.variable < function.argument_variables;
  };
  return a.variable != b.variable && ((is_new(a) && is_other(b)) || (is_new(b) && is_other(a)));
}

std::string Editor::quoted_name(int variable) const {
  return function.names.contains(variable) ? " '" + function.names.at(variable) + "'" : "";
}

}  // namespace hotloop::formula::detail
