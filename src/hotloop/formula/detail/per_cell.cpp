#include "hotloop/formula/detail/per_cell.hpp"

#include <algorithm>
#include <set>

#include "hotloop/formula/detail/analysis.hpp"
#include "hotloop/formula/detail/builder.hpp"

namespace hotloop::formula::detail {
namespace {

constexpr int least_weight_to_keep = 4;  // that of a division
constexpr std::size_t most_kept = 8;     // they take room in the cache, or a GPU's registers

class Keeping {
 public:
  Keeping(Code& code, const Signature& signature) : code_(code), signature_(signature) {}

  /// `has_all_lanes` says that no lane can have stopped before the body.
  void visit(Body& body, bool has_all_lanes) {
    for (auto next = body.begin(); next != body.end();) {
      const auto statement = next++;
      if (!is_per_cell(*statement)) {
        visit(statement->body, false);
        has_all_lanes = has_all_lanes && !can_escape(*statement);
      } else if (statement->action != Action::signal) {
        per_cell_.insert(statement->target);
        code_.first_step.push_back(*statement);
        keep_if_costly(*statement);
      } else if (has_all_lanes && !code_.kept.empty()) {
        code_.first_step.splice(code_.first_step.end(), body, statement);
      }
    }
  }

 private:
  bool is_per_cell(const Statement& statement) const {
    if (statement.action == Action::argument) {
      const Signature::Input& input = signature_.inputs[statement.number];
      return input.is_per_cell || !input.varying;
    }
    return (statement.action == Action::compute || statement.action == Action::signal) &&
           std::ranges::all_of(statement.operands, [&](const Scalar& x) {
             return !x.is_variable() || per_cell_.contains(x.variable);
           });
  }

  void keep_if_costly(Statement& statement) {
    const Variable value = code_.variables[statement.target];
    if (!value.varying || !is_float(value.type) || weight_of(statement) < least_weight_to_keep ||
        code_.kept.size() == most_kept)
      return;
    const Scalar kept{value.type, static_cast<int>(code_.variables.size())};
    code_.variables.push_back(value);
    code_.kept.push_back(kept);
    code_.first_step.push_back(
        {.action = Action::move, .target = kept.variable, .operands = {{value.type, statement.target}}});
    statement = {.target = statement.target, .operation = "copy", .operands = {kept}};
  }

  Code& code_;
  const Signature& signature_;
  std::set<int> per_cell_;
};

}  // namespace

void keep_per_cell(Code& code, const Signature& signature) {
  if (std::ranges::any_of(signature.inputs, &Signature::Input::is_per_cell))
    Keeping(code, signature).visit(code.body, true);
  if (code.kept.empty()) code.first_step.clear();
}

}  // namespace hotloop::formula::detail
