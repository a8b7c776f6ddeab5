// Writes what one thread of a GPU does for a loop.
#include "hotloop/formula/jit/offload.hpp"

#include <algorithm>

#include "hotloop/formula/detail/analysis.hpp"
#include "hotloop/formula/jit/scalars.hpp"

namespace hotloop::formula::detail {
namespace {

// More would fill the room that a GPU has for a kernel's parameters.
constexpr std::size_t most_given_words = 400;

class ThreadWriter {
 public:
  explicit ThreadWriter(Plan& plan)
      : plan_(plan), editor_(plan.editor), first_own_(editor_.next_variable()) {}

  Offload write(const Substitution& substitution, const Partials& totals) {
    editor_.write_into(thread_, [&] { write_items(substitution, totals); });
    hoist(thread_);
    std::swap(editor_.code.body, thread_);
    remove_unused(editor_.code);
    std::swap(editor_.code.body, thread_);
    for (Statement& statement : host_) editor_.append(std::move(statement));
    for_each_statement(thread_, [&](const Statement& statement) { note_obstacle(statement); });
    if (made_.obstacle.empty()) finish(std::ssize(totals.variables()));
    return made_.obstacle.empty() ? made_ : Offload{made_.obstacle};
  }

 private:
  bool is_own(const Scalar& x) const { return x.variable >= first_own_ && !hoisted_.contains(x.variable); }

  /// Leaves to the host what is the same in all threads.
  void hoist(Body& body) {
    for (auto statement = body.begin(); statement != body.end();) {
      const auto current = statement++;
      const std::string_view name = current->operation;
      const bool may_move = current->action == Action::compute ? name != "copy" : name.starts_with("overlap");
      if (may_move && std::ranges::none_of(current->operands, [&](const Scalar& x) { return is_own(x); })) {
        hoisted_.insert(current->target);
        host_.splice(host_.end(), body, current);
      }
      hoist(current->body);
    }
  }

  /// An assignment to a slice goes by way of a new array if its two sides overlap. That is left to the host.
  void drop_rare_paths(Body& body) {
    body.remove_if([&](const Statement& path) {
      bool is_rare = false;
      for (const Statement& block : path.body) {
        is_rare = is_rare || std::ranges::any_of(block.body, [&](const Statement& x) {
                    return x.action == Action::loop &&
                           editor_.function.loops[x.number].promise == jit::Promise::rare;
                  });
      }
      if (path.action != Action::when || !is_rare || is_own(path.operands[0])) return false;
      editor_.write_into(host_, [&] {
        made_.condition = editor_.both(made_.condition, editor_.negation(path.operands[0]));
      });
      return true;
    });
    for (Statement& statement : body) drop_rare_paths(statement.body);
  }

  /// The reductions start from variables of their own, by which their way through inner loops can be
  /// followed.
  std::vector<Carried> write_pass(Substitution& substitution, const Scalar& pass) {
    const Nest& nest = plan_.nest;
    for (const auto& [variable, induction] : nest.inductions)
      substitution.values[variable] = induction_at(editor_, induction, pass);
    std::vector<Carried> carried;
    for (const Reduction& reduction : plan_.found.reductions) {
      if (reduction.kind == Reduction::Kind::last) continue;
      const int variable = reduction.variable.variable;
      const Scalar before = editor_.variable(reduction.variable.type);
      editor_.append({.target = before.variable,
                      .operation = "copy",
                      .operands = {std::exchange(substitution.values.at(variable), before)}});
      carried.push_back({before.variable, nest.carried.at(variable)});
    }
    editor_.copy(nest.counting.first, nest.counting.last, substitution);
    for (Carried& x : carried) x.after = substitution(x.after);
    return carried;
  }

  void write_items(Substitution substitution, const Partials& totals) {
    Partials partials(editor_, plan_.found.reductions, &totals, true);
    partials.enter_pass(substitution);
    const Scalar pass = editor_.variable(Type::integer);
    editor_.code.variables[pass.variable].is_position = true;
    Body steps;
    std::vector<Carried> carried;
    editor_.write_into(steps, [&] { carried = write_pass(substitution, pass); });
    stop_at_failures(editor_, steps);
    editor_.index(steps);
    hoist(steps);
    drop_rare_paths(steps);
    const std::vector<Level> levels = collapse(plan_, substitution, steps, carried);

    made_.items = plan_.passes;
    for (const Level& level : levels) made_.items = times(editor_, made_.items, level.count);
    const Scalar item = editor_.declare(editor_.query("first_item", Type::integer, {}));
    Statement& items =
        editor_.append({.action = Action::counted, .operation = "items", .operands = {item, made_.items}});
    editor_.write_into(items.body, [&] {
      Scalar rest = item;
      for (auto level = levels.rbegin(); level != levels.rend(); ++level) {
        editor_.append({.target = level->member.variable,
                        .operation = "unsigned_modulo",
                        .operands = {rest, level->count}});
        rest = editor_.compute("unsigned_divide", Type::integer, {rest, level->count});
      }
      editor_.append({.target = pass.variable, .operation = "copy", .operands = {rest}});
      items.body.splice(items.body.end(), steps);
      partials.leave_pass(plan_.nest, substitution, item);
    });
    partials.give();
  }

  void note_obstacle(const Statement& statement) {
    const std::string_view name = statement.operation;
    const bool is_call = statement.action == Action::query || statement.action == Action::order;
    if (!made_.obstacle.empty() || !(is_call || is_access(statement)) || name == "first_item" ||
        name == "give")
      return;
    if (name == "new_array") {
      made_.obstacle = "it makes arrays";
    } else if (name == "uniform" || name == "random_bits") {
      made_.obstacle = "it draws random numbers";
    } else if (name == "call_host") {
      made_.obstacle = "it calls Python";
    } else if (is_call ? name != "overlap" : statement.number >= 0) {
      made_.obstacle = "it uses a container or an instance";
    } else if (is_call || is_own(statement.operands[0])) {
      made_.obstacle = "its passes pick their arrays themselves";
    }
  }

  /// The thread is given how far each array is from its address on the host, and then the host's values.
  void finish(std::int64_t partials) {
    jit::GpuLoop loop{.partials = partials, .may_fail = has_action(thread_, Action::check)};
    std::vector<Scalar> given;
    const auto take = [&](const Scalar& word) {
      given.push_back(word);
      return editor_.query("take", Type::integer, {integer(std::ssize(given) - 1)});
    };
    Body whole;
    std::vector<Scalar> shifts;
    editor_.rewrite(thread_, [&](Statement& access) {
      if (!is_access(access)) return;
      const Scalar block = std::exchange(access.operands[0], integer(0));
      const auto position = std::ranges::find(given, block.variable, &Scalar::variable) - given.begin();
      if (position == std::ssize(given)) editor_.write_into(whole, [&] { shifts.push_back(take(block)); });
      loop.arrays.resize(given.size());
      (access.action == Action::read ? loop.arrays[position].is_read : loop.arrays[position].is_written) =
          true;
      access.operands[1] = plus(editor_, access.operands[1], shifts[position]);
    });
    Substitution taken;
    for_each_statement(thread_, [&](const Statement& statement) {
      for (const Scalar& x : statement.operands) {
        if (!x.is_variable() || is_own(x) || taken.values.contains(x.variable)) continue;
        const Scalar word = word_for(editor_, x);
        editor_.write_into(whole, [&] { taken.values[x.variable] = from_word(editor_, take(word), x.type); });
      }
    });
    if (given.size() > most_given_words) {
      made_.obstacle = "it uses too many values from before it";
      return;
    }
    editor_.write_into(whole, [&] { editor_.copy(thread_.begin(), thread_.end(), taken); });
    loop.given = std::ssize(given);
    made_.operands = {integer(std::ssize(editor_.function.gpu_threads)), made_.items,
                      editor_.compute("*", {plan_.nanoseconds, plan_.passes})};
    made_.operands.insert(made_.operands.end(), given.begin(), given.end());
    editor_.function.manifest.gpu_loops.push_back(std::move(loop));
    editor_.function.gpu_threads.push_back(std::move(whole));
  }

  Plan& plan_;
  Editor& editor_;
  int first_own_;
  std::set<int> hoisted_;
  Body host_;
  Body thread_;
  Offload made_;
};

}  // namespace

Offload offload(Plan& plan, const Substitution& substitution, const Partials& totals) {
  if (!plan.found.privates.empty()) return {"its passes add to or reuse one array"};
  if (!plan.found.appended.empty()) return {"it appends to a list"};
  return ThreadWriter(plan).write(substitution, totals);
}

}  // namespace hotloop::formula::detail
