// Sorts the variables that a loop carries by what its passes do with them.
#include <algorithm>
#include <cmath>

#include "hotloop/formula/jit/nest.hpp"

namespace hotloop::formula::detail {
namespace {

/// The variables that a carried one passes through in a pass, and all that happens to them.
struct Web {
  std::set<int> variables;
  std::vector<std::pair<const Statement*, Scalar>> settings;  // to a value from elsewhere
  std::vector<const Nest::Entry*> uses;                       // but for the following
  std::set<std::string_view> extremes;
  bool adds = false;
  bool is_checked = false;

  [[nodiscard]] bool has(const Scalar& x) const { return variables.contains(x.variable); }
};

bool is_addition(const Web& web, const Statement& statement) {
  const std::string_view name = statement.operation;
  if (name == "+" || name == "wrapping_add")
    return web.has(statement.operands[0]) != web.has(statement.operands[1]);
  return (name == "-" || name == "wrapping_subtract") && !web.has(statement.operands[1]);
}

/// These give their second operand for NaN and for a tie.
bool is_extreme(const Web& web, const Statement& statement) {
  return (statement.operation == "greater" || statement.operation == "lesser") &&
         (!web.has(statement.operands[0]) ||
          (statement.operands[0].type == Type::integer && !web.has(statement.operands[1])));
}

bool is_overflow_test(const Statement& statement) {
  const bool has_far_limit = (statement.operation == "<=" || statement.operation == ">=") &&
                             statement.operands[1].type == Type::integer &&
                             statement.operands[1].is_constant() &&
                             std::abs(statement.operands[1].constant) > 0x1p63L - 0x1p40L;
  return has_far_limit || statement.operation == "sum_fits" || statement.operation == "difference_fits";
}

bool passes_on(const Web& web, const Statement& statement) {
  const std::string_view name = statement.operation;
  return statement.action == Action::move || name == "copy" || name == "||" || name == "&&" ||
         (name == "choose" && !web.has(statement.operands[0])) || is_addition(web, statement) ||
         is_extreme(web, statement);
}

Web web_of(const Nest& nest, int carried) {
  Web web;
  web.variables.insert(carried);
  const auto touches = [&](const Statement& statement) {
    return statement.action != Action::declare &&
           std::ranges::any_of(statement.operands, [&](const Scalar& x) { return web.has(x); });
  };
  for (std::size_t size = 0; std::exchange(size, web.variables.size()) != web.variables.size();) {
    for (const Nest::Entry& entry : nest.entries) {
      if (touches(*entry.statement) && passes_on(web, *entry.statement))
        web.variables.insert(entry.statement->target);
    }
  }
  for (const Nest::Entry& entry : nest.entries) {
    const Statement& statement = *entry.statement;
    const std::string_view name = statement.operation;
    if (!web.variables.contains(statement.target) || !passes_on(web, statement)) {
      if (!touches(statement)) continue;
      is_overflow_test(statement) ? void(web.is_checked = true) : web.uses.push_back(&entry);
    } else if (is_addition(web, statement)) {
      web.adds = true;
    } else if (is_extreme(web, statement)) {
      web.extremes.insert(name == "greater" ? ">" : "<");
    } else if (name == "||" || name == "&&") {
      web.settings.emplace_back(&statement, boolean(name == "||"));
    } else {
      for (std::size_t i = name == "choose" ? 1 : 0; i < statement.operands.size(); ++i) {
        if (!web.has(statement.operands[i])) web.settings.emplace_back(&statement, statement.operands[i]);
      }
    }
  }
  return web;
}

/// `if x > best: best = x; where = i`
struct Improvement {
  std::string_view relation;
  std::set<const Statement*> moves;  // that are made if it is one
};

std::optional<Improvement> improvement_in(const Nest& nest, const Web& web) {
  if (web.uses.size() != 1 || web.settings.size() != 1 || web.adds || !web.extremes.empty())
    return std::nullopt;
  const Statement& test = *web.uses[0]->statement;
  if (test.operation != "<" && test.operation != ">") return std::nullopt;
  const bool is_mirrored = web.has(test.operands[0]);
  if (!same(test.operands[is_mirrored ? 1 : 0], web.settings[0].second)) return std::nullopt;
  const Nest::Entry* branch = nullptr;
  for (const Nest::Entry& entry : nest.entries) {
    if (std::ranges::count(entry.statement->operands, test.target, &Scalar::variable) == 0) continue;
    if (branch != nullptr || entry.statement->action != Action::when) return std::nullopt;
    branch = &entry;
  }
  if (branch == nullptr || branch->parent->size() != 2 || branch->parent->back().action != Action::exit)
    return std::nullopt;
  const Statement& otherwise = branch->parent->back();
  const Body& taken = branch->statement->body;
  const auto computes = [&](const Statement& x) {
    return x.action == Action::compute || x.action == Action::read ||
           std::ranges::count(nest.held_writes, &x, &Nest::Entry::statement) > 0;
  };
  if (taken.back().action != Action::exit || taken.back().number != otherwise.number ||
      !std::all_of(taken.begin(), std::prev(taken.end()), computes)) {
    return std::nullopt;
  }
  Improvement found{(test.operation == ">") != is_mirrored ? ">" : "<", {}};
  for (const Statement& step : taken.back().body) {
    if (step.action == Action::move) found.moves.insert(&step);
  }
  return found.moves.contains(web.settings[0].first) ? std::optional(found) : std::nullopt;
}

}  // namespace

void take_over_overflow(Editor& editor, const Nest& nest, Guard& guard, const Scalar& passes,
                        Reduction& sum) {
  if (!sum.is_checked || sum.kind != Reduction::Kind::sum) return;
  const Web web = web_of(nest, sum.variable.variable);
  const auto size_of = [&](const Scalar& n) {
    return editor.compute("abs", {editor.convert(n, Type::real)});
  };
  // No run lasts long enough to overflow by steps of one.
  const auto is_unit = [](const Scalar& x) { return x.is_constant() && std::abs(x.constant) <= 1; };
  Scalar most = size_of(sum.variable);
  const auto is_small = [&](const Nest::Entry& entry) {
    const Statement& addition = *entry.statement;
    if (!web.variables.contains(addition.target) || !is_addition(web, addition)) return true;
    const Scalar& term = addition.operands[web.has(addition.operands[0]) ? 1 : 0];
    if (is_unit(term) ||
        (editor.is_defined_by(term, "choose") &&
         std::ranges::all_of(std::span(editor.definition(term)->operands).subspan(1), is_unit)))
      return true;
    const Linear form = guard.form_of(term);
    if (entry.depth > 0 ||
        std::ranges::any_of(form.terms, [&](const auto& x) { return nest.order.contains(x.first); }))
      return false;
    const auto low = guard.bound(form, false);
    const auto high = guard.bound(form, true);
    if (!low || !high) return false;
    const Scalar size =
        editor.compute("greater", {size_of(guard.value_of(*low)), size_of(guard.value_of(*high))});
    most = editor.compute("+", {most, editor.compute("*", {size, size_of(passes)})});
    return true;
  };
  const auto is_bounded = [&] {
    return std::ranges::all_of(nest.entries, is_small) &&
           guard.require(editor.compare("<", most, real(0x1p62)));
  };
  if (!guard.attempt(is_bounded)) return;
  sum.is_checked = false;
  for (const Nest::Entry& entry : nest.entries) {
    const Statement* const test =
        entry.statement->action == Action::check ? editor.definition(entry.statement->operands[0]) : nullptr;
    if (test != nullptr && is_overflow_test(*test) &&
        std::ranges::any_of(test->operands, [&](const Scalar& x) { return web.has(x); }))
      guard.simplified.omitted.insert(entry.statement);
  }
}

void find_reductions(const Editor& editor, const Nest& nest, Independence& found) {
  using Kind = Reduction::Kind;
  std::map<int, Web> webs;
  std::map<int, Reduction> reductions;
  const auto give_up = [&](int variable) {
    const std::string name = editor.quoted_name(variable);
    if (found.obstacle.empty() || !name.empty())
      found.obstacle = (name.empty() ? "a value" : name.substr(1)) +
                       " goes from one pass to the next, and not as a sum, an extreme or a flag";
  };
  const auto is_only_set = [](const Web& web) {
    return web.uses.empty() && !web.adds && web.extremes.empty();
  };
  for (const auto& [variable, next] : nest.carried) webs[variable] = web_of(nest, variable);

  for (const auto& [variable, web] : webs) {
    auto improvement = web.has(nest.carried.at(variable)) ? improvement_in(nest, web) : std::nullopt;
    if (!improvement) continue;
    reductions[variable] = {
        {editor.code.variables[variable].type, variable}, Kind::extreme, improvement->relation};
    improvement->moves.erase(web.settings[0].first);
    for (const auto& [other, its] : webs) {
      if (is_only_set(its) && its.settings.size() == 1 && its.has(nest.carried.at(other)) &&
          improvement->moves.erase(its.settings[0].first) > 0)
        reductions[other] = {{editor.code.variables[other].type, other}, Kind::follower, {}, variable};
    }
    if (!improvement->moves.empty()) give_up(variable);
  }

  for (const auto& [variable, web] : webs) {
    const Scalar next = nest.carried.at(variable);
    const Type type = editor.code.variables[variable].type;
    const auto is_one_value = [&, &settings = web.settings](const auto& setting) {
      return !nest.varies(setting.second) && same(setting.second, settings[0].second);
    };
    const bool feeds_another =
        std::ranges::any_of(nest.carried, [&, own = variable, &its = web](const auto& other) {
          return other.first != own && its.has(other.second);
        });
    const auto is_made_here = [&](int source) {
      return nest.order.contains(source) && editor.definition({type, source}) != nullptr &&
             editor.definition({type, source})->operation.starts_with("new_");
    };
    Reduction reduction{{type, variable}};
    if (feeds_another || std::ranges::any_of(editor.sources_of(next), is_made_here)) {
      give_up(variable);
    } else if (reductions.contains(variable)) {
      continue;
    } else if (is_only_set(web) && !web.has(next)) {
      reduction.kind = Kind::last;
    } else if (is_only_set(web) && (!is_float(type) || web.settings.empty()) &&
               std::ranges::all_of(web.settings, is_one_value)) {
      reduction.kind = web.settings.empty() ? Kind::last : Kind::latch;
    } else if (!web.has(next) || !web.uses.empty() || !web.settings.empty() ||
               web.adds + web.extremes.size() != 1) {
      give_up(variable);
    } else if (!web.adds) {
      reduction = {{type, variable}, Kind::extreme, *web.extremes.begin()};
    } else if (type == Type::single) {
      found.obstacle =
          "the float32 sum" + editor.quoted_name(variable) + " would have other digits in another order";
    }
    reduction.is_checked = web.is_checked;
    reductions[variable] = reduction;
  }
  for (const auto& [variable, reduction] : reductions) found.reductions.push_back(reduction);
}

}  // namespace hotloop::formula::detail
