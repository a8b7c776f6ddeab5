#include "hotloop/formula/detail/analysis.hpp"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "hotloop/formula/detail/builder.hpp"

namespace hotloop::formula::detail {
namespace {

/// Labels are numbered as blocks open, so those of the blocks around one are lower than its own.
bool leaves_block(const Body& body, int label) {
  return std::ranges::any_of(body, [&](const Statement& statement) {
    return statement.action == Action::check || statement.action == Action::give_up ||
           (statement.action == Action::exit && statement.number < label) ||
           leaves_block(statement.body, label);
  });
}

class Usage {
 public:
  explicit Usage(Code& code) : variables_(code.variables.size()), arrays_(code.arrays.size()) {
    for (const Scalar& result : code.all_results()) use(result);
    while (std::exchange(changed_, false)) mark(code.body);
  }

  void sweep(Body& body) const {
    body.remove_if([&](const Statement& statement) { return !is_needed(statement); });
    for (Statement& statement : body) {
      if (statement.action == Action::declare) {
        std::erase_if(statement.operands, [&](const Scalar& x) { return !variables_[x.variable]; });
      }
      sweep(statement.body);
    }
  }

 private:
  void use(const Scalar& value) {
    if (value.is_variable() && !variables_[value.variable]) changed_ = variables_[value.variable] = true;
  }

  /// Whether anything in the body shows outside it. A loop does, as it may never end.
  bool has_effect(const Body& body) const {
    return std::ranges::any_of(body, [&](const Statement& statement) {
      const bool writes = statement.action == Action::move || statement.action == Action::store;
      return statement.action == Action::loop || statement.action == Action::write ||
             statement.action == Action::order || statement.action == Action::signal ||
             (writes && is_needed(statement)) || has_effect(statement.body);
    });
  }

  bool is_needed(const Statement& statement) const {
    if (statement.action == Action::order) return true;
    if (statement.target >= 0) return variables_[statement.target];
    if (statement.action == Action::store) return arrays_[statement.number];
    return statement.action != Action::block || has_effect(statement.body) || can_escape(statement);
  }

  void mark(const Body& body) {
    for (auto statement = body.rbegin(); statement != body.rend(); ++statement) {
      if (statement->action == Action::declare || !is_needed(*statement)) continue;
      if (statement->action == Action::load && !arrays_[statement->number])
        changed_ = arrays_[statement->number] = true;
      for (const Scalar& operand : statement->operands) use(operand);
      mark(statement->body);
    }
  }

  std::vector<bool> variables_;
  std::vector<bool> arrays_;
  bool changed_ = true;
};

/// A statement computes for all lanes, whichever are running, so its value serves in the rest of its body.
class Repeats {
 public:
  explicit Repeats(Code& code) : code_(code) {
    visit(code.body);
    for (Scalar& result : code.results) rename(result);
    for (Scalar& part : code.next_state) rename(part);
  }

 private:
  using Key = std::tuple<Action, std::string_view, int, std::vector<OperandKey>>;

  static bool may_repeat(const Statement& statement) {
    return (statement.action == Action::compute && statement.operation != "copy") ||
           statement.action == Action::look_up || statement.action == Action::check ||
           statement.action == Action::signal;
  }

  Key key_of(const Statement& statement) const {
    // A conversion is told by its result, and a check that has passed cannot fail under another number.
    const int number = statement.action == Action::compute
                           ? static_cast<int>(code_.variables[statement.target].type)
                       : statement.action == Action::check ? 0
                                                           : statement.number;
    return {statement.action, statement.operation, number, mapped(statement.operands, operand_key)};
  }

  void rename(Scalar& value) const {
    if (const auto found = names_.find(value.variable); found != names_.end()) value.variable = found->second;
  }

  void visit(Body& body) {
    std::vector<Key> own;
    for (auto statement = body.begin(); statement != body.end();) {
      for (Scalar& operand : statement->operands) rename(operand);
      visit(statement->body);
      if (may_repeat(*statement)) {
        const auto [earlier, is_new] = earlier_.try_emplace(key_of(*statement), statement->target);
        if (!is_new) {
          if (statement->target >= 0) names_[statement->target] = earlier->second;
          statement = body.erase(statement);
          continue;
        }
        own.push_back(earlier->first);
      }
      ++statement;
    }
    for (const Key& key : own) earlier_.erase(key);
  }

  const Code& code_;
  std::map<Key, int> earlier_;
  std::map<int, int> names_;
};

class Variation {
 public:
  Variation(Code& code, const Body& body) : code_(code), exits_(code.labels) {
    code.divergent.resize(code.labels);
    count_exits(body, -1);
    while (std::exchange(changed_, false)) mark(body, -1, -1);
  }

 private:
  /// An exit from within a loop counts as several. `looping` is the innermost block around the innermost
  /// loop.
  void count_exits(const Body& body, int looping, int innermost = -1) {
    for (const Statement& statement : body) {
      if (statement.action == Action::exit) exits_[statement.number] += statement.number <= looping ? 2 : 1;
      count_exits(statement.body, statement.action == Action::loop ? innermost : looping,
                  statement.action == Action::block ? statement.number : innermost);
    }
  }

  bool varies(const Scalar& value) const {
    return value.is_variable() && code_.variables[value.variable].varying;
  }

  /// Only some of the lanes that entered blocks up to label `split` are here.
  void mark(const Body& body, int innermost, int split) {
    for (const Statement& statement : body) {
      const bool has_varying =
          std::ranges::any_of(statement.operands, [&](const Scalar& x) { return varies(x); });
      const int label = statement.number;
      switch (statement.action) {
        case Action::when: mark(statement.body, innermost, has_varying ? innermost : split); break;
        case Action::block: mark(statement.body, label, code_.divergent[label] ? innermost : split); break;
        case Action::loop: mark(statement.body, innermost, split); break;
        case Action::exit:
          if (label <= split && !code_.divergent[label]) changed_ = code_.divergent[label] = true;
          for (const Statement& move : statement.body) {
            if (move.action == Action::move && code_.divergent[label] && exits_[label] > 1)
              make_varying(move.target);
          }
          mark(statement.body, innermost, split);
          break;
        default:
          if (statement.target >= 0 && (has_varying || statement.action == Action::load))
            make_varying(statement.target);
      }
    }
  }

  void make_varying(int variable) {
    if (!code_.variables[variable].varying) changed_ = code_.variables[variable].varying = true;
  }

  Code& code_;
  std::vector<int> exits_;
  bool changed_ = true;
};

}  // namespace

void remove_repeats(Code& code) { [[maybe_unused]] const Repeats removed(code); }

void remove_unused(Code& code) { Usage(code).sweep(code.body); }

void mark_varying(Code& code, const Body& body) { [[maybe_unused]] const Variation marked(code, body); }

bool can_escape(const Statement& statement) {
  if (statement.action == Action::block) return leaves_block(statement.body, statement.number);
  return statement.action == Action::when || statement.action == Action::check ||
         statement.action == Action::skip;
}

void for_each_statement(const Body& body, const std::function<void(const Statement&)>& visit) {
  for (const Statement& statement : body) {
    visit(statement);
    for_each_statement(statement.body, visit);
  }
}

bool has_action(const Body& body, Action action) {
  bool found = false;
  for_each_statement(body, [&](const Statement& statement) { found = found || statement.action == action; });
  return found;
}

double weight_of(const Body& body, double rounds) {
  double total = 0;
  for (const Statement& statement : body) {
    total += weight_of(statement) +
             weight_of(statement.body, rounds) * (statement.action == Action::loop ? rounds : 1);
  }
  return total;
}

}  // namespace hotloop::formula::detail
