#pragma once

#include <set>

#include "hotloop/formula/detail/builder.hpp"
#include "hotloop/formula/jit/lowering.hpp"

namespace hotloop::formula::detail {

/// What a copy of some statements puts in place of their variables, and what it leaves out.
struct Substitution {
  std::map<int, Scalar> values;
  std::set<const Statement*> omitted;
  std::set<const Statement*> transparent;  // computations that are known to give their first operand

  [[nodiscard]] Scalar operator()(const Scalar& x) const {
    const auto found = values.find(x.variable);
    return found == values.end() ? x : found->second;
  }
};

/// Adds statements to code that is complete, and knows where each variable comes from.
class Editor : public Builder {
 public:
  explicit Editor(jit::Lowered& lowered);

  jit::Lowered& function;  // whose code is here meanwhile

  /// Appends what `write` makes to a body.
  void write_into(Body& body, const std::function<void()>& write);
  /// A variable that receives moves.
  Scalar declare(const Scalar& first);
  void move(const Scalar& target, const Scalar& value);
  Scalar query(std::string_view name, Type type, std::vector<Scalar> operands) {
    return call_run(*this, Action::query, name, type, std::move(operands));
  }
  /// Reads the element that a statement writes.
  Scalar read_back(const Statement& write);
  /// Lets `change` alter each statement at any depth. What it appends goes before that statement.
  void rewrite(Body& body, const std::function<void(Statement&)>& change);
  /// Appends copies with variables and labels of their own, which `substitution` learns.
  void copy(Body::const_iterator begin, Body::const_iterator end, Substitution& substitution);

  /// Takes note of the statements in a body.
  void index(const Body& body);
  /// None for a variable that receives moves.
  [[nodiscard]] const Statement* definition(const Scalar& x) const;
  [[nodiscard]] bool is_defined_by(const Scalar& x, std::string_view operation) const;
  /// Variables of one declaration get their values together. -1 for any other.
  [[nodiscard]] int declaration_of(int variable) const;
  /// The variables whose value one may have, past moves and choices.
  [[nodiscard]] std::set<int> sources_of(const Scalar& x) const;
  /// Whether two blocks are known to share nothing.
  [[nodiscard]] bool are_apart(const Scalar& a, const Scalar& b) const;
  /// " 'name'", or nothing.
  [[nodiscard]] std::string quoted_name(int variable) const;

 private:
  void copy(Body::const_iterator begin, Body::const_iterator end, Substitution& substitution,
            std::map<int, int>& labels);

  std::map<int, Statement> definitions_;
  std::map<int, int> declarations_;
  std::map<int, std::set<int>> moves_;
};

inline Scalar target_of(const Code& code, const Statement& statement) {
  return {code.variables[statement.target].type, statement.target};
}

inline bool is_access(const Statement& statement) {
  return statement.action == Action::read || statement.action == Action::write;
}

/// Whether it is a `when` that can only raise.
bool is_failing_path(const Statement& statement);

// tidying.cpp
/// Takes a path that raises out of the blocks of its calls, so that it is seen to be a failing path.
void open_failing_paths(Body& body);
/// Moves out of each loop what is the same in all its passes and safe to do early.
void hoist_invariants(Editor& editor, Body& body);
/// Replaces a read by the value that was last read or written there.
void forward_memory(Editor& editor);
/// Removes the writes to new arrays that nothing reads.
void remove_unread_arrays(Editor& editor);
/// Has each loop that makes blocks free those that it no longer holds.
void add_collections(Editor& editor, Body& body);

}  // namespace hotloop::formula::detail
