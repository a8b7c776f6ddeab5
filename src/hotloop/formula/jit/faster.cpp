// Writes the faster form of a loop: without the checks that its guard makes, on lanes, on threads, on a GPU.
#include <algorithm>

#include "hotloop/formula/detail/analysis.hpp"
#include "hotloop/formula/jit/offload.hpp"
#include "hotloop/formula/jit/scalars.hpp"

namespace hotloop::formula::detail {
namespace {

/// A loop from 0 to `count` that is too brief to look for Ctrl-C.
void repeat_briefly(Editor& editor, const Scalar& count, const std::function<void(const Scalar&)>& body) {
  const Scalar position = editor.declare(integer(0));
  Statement& loop =
      editor.append({.action = Action::counted, .operation = "brief", .operands = {position, count}});
  editor.write_into(loop.body, [&] { body(position); });
}

/// Reads, once for all passes, what each of them reads and none writes.
void read_invariants(const Plan& plan, Substitution& substitution) {
  std::set<int> hoisted;
  const auto is_fixed = [&](const Scalar& x) { return !plan.nest.varies(x) || hoisted.contains(x.variable); };
  for (const Nest::Entry& entry : plan.nest.entries) {
    const Statement& statement = *entry.statement;
    if (plan.has_check(entry) && is_fixed(statement.operands[0])) return;
    const auto is_copied = [&](const auto& own) { return same(own.block, statement.operands[0]); };
    const bool may_move = statement.action == Action::compute
                              ? statement.operation != "copy"
                              : statement.action == Action::read && !entry.is_conditional &&
                                    entry.depth == 0 && std::ranges::none_of(plan.found.privates, is_copied);
    if (!may_move || entry.is_failing || !std::ranges::all_of(statement.operands, is_fixed)) continue;
    const auto place =
        std::ranges::find_if(*entry.parent, [&](const Statement& x) { return &x == &statement; });
    plan.editor.copy(place, std::next(place), substitution);
    substitution.omitted.insert(&statement);
    hoisted.insert(statement.target);
  }
}

/// A loop that advances `pass` to `end`. Without partials it carries the loop's own variables.
Statement& write_passes(const Plan& plan, Substitution substitution, const Scalar& pass, const Scalar& end,
                        Partials* partials) {
  Editor& editor = plan.editor;
  const Nest& nest = plan.nest;
  Statement& counted = editor.append({.action = Action::counted, .operands = {pass, end}});
  editor.write_into(counted.body, [&] {
    for (const auto& [variable, induction] : nest.inductions)
      substitution.values[variable] = induction_at(editor, induction, pass);
    if (partials != nullptr) partials->enter_pass(substitution);
    editor.copy(nest.counting.first, nest.counting.last, substitution);
    if (partials != nullptr) return partials->leave_pass(nest, substitution, pass);
    const auto next = mapped(nest.carried, [&](const auto& entry) {
      return editor.compute("copy", entry.second.type, {substitution(entry.second)});
    });
    auto value = next.begin();
    for (const auto& [variable, source] : nest.carried) editor.move({source.type, variable}, *value++);
  });
  return counted;
}

/// Advances `pass` as far towards `end` as whole packs go.
void write_packs(const Plan& plan, const Substitution& substitution, const Scalar& pass, const Scalar& end,
                 Partials& totals) {
  Editor& editor = plan.editor;
  const bool checks_ranges = std::ranges::any_of(plan.nest.entries, [&](const Nest::Entry& x) {
    return plan.has_check(x) && editor.function.manifest.failures[x.statement->number].type == "IndexError";
  });
  const int registers = plan.nest.weight > 300 ? 1 : plan.nest.has_loops ? 4 : 2;
  editor.write_into(editor.append({.action = Action::lanes, .number = registers}).body, [&] {
    Partials partials(editor, plan.found.reductions, &totals, true);
    for (const Scalar& x : partials.variables()) editor.code.variables[x.variable].varying = true;
    Statement& packs = write_passes(plan, substitution, pass, end, &partials);
    packs.operation = checks_ranges ? "packs" : "packs in range";
    stop_at_failures(editor, packs.body);
    spread_over_lanes(editor, packs.body, pass);
    const Scalar width = editor.query("lane_count", Type::integer, {});
    if (plan.may_start_over)
      editor.append({.action = Action::check,
                     .number = jit::passed_on,
                     .operands = {editor.compare(">", plus(editor, pass, width), end)}});
    if (plan.found.reductions.empty()) return;
    repeat_briefly(editor, width, [&](const Scalar& lane) {
      totals.merge(mapped(partials.variables(), [&](const Scalar& x) {
        return editor.compute("lane_of", x.type, {x, lane});
      }));
    });
  });
}

/// Sends the accesses of an array to the chunk's own copy. That has two words for a float: its sum, and what
/// that has lost.
void use_copy(Editor& editor, Body& pass, const Independence::Private& own, const Scalar& shift) {
  editor.rewrite(pass, [&](Statement& access) {
    const bool reads = access.action == Action::read;
    if ((!reads && access.action != Action::write) || !same(access.operands[0], own.block)) return;
    Scalar& address = access.operands[1];
    if (own.counts != DType::float64) {
      address = editor.compute("offset", Type::integer, {address, shift, integer(1)});
    } else if (reads) {
      access = {.target = access.target, .operation = "copy", .operands = {real(-0.0)}};
    } else {
      address = editor.compute("offset", Type::integer, {shift, address, integer(2)});
      Statement loss = access;
      loss.operands[1] =
          editor.compute("offset", Type::integer, {address, integer(1), integer(sizeof(double))});
      const auto [total, lost] = two_sum(editor, editor.read_back(access), access.operands[2]);
      access.operands[2] = total;
      loss.operands[2] = editor.compute("+", Type::real, {editor.read_back(loss), lost});
      editor.append(std::move(loss));
    }
  });
}

void write_chunk(const Plan& plan, Substitution substitution, const Scalar& pass, const Scalar& end,
                 const Partials& totals, const std::function<void(Body&)>& improve) {
  Editor& editor = plan.editor;
  for (const Scalar& list : plan.found.appended)
    substitution.values[list.variable] = editor.query("appendix_to", Type::integer, {list});
  const auto shifts = mapped(plan.found.privates, [&](const Independence::Private& own) {
    return own.counts ? editor.query("counts_shift", Type::integer,
                                     {own.block, integer(static_cast<int>(*own.counts))})
                      : editor.query("scratch_shift", Type::integer, {own.block});
  });
  Partials partials(editor, plan.found.reductions, &totals, false);
  if (plan.on_lanes) {
    const Scalar is_safe =
        plan.may_start_over ? editor.query("can_start_over", Type::boolean, {}) : boolean(true);
    editor.write_into(editor.append({.action = Action::provided, .operands = {is_safe}}).body,
                      [&] { write_packs(plan, substitution, pass, end, partials); });
  }
  Body& passes = write_passes(plan, substitution, pass, end, &partials).body;
  for (std::size_t i = 0; i < shifts.size(); ++i) use_copy(editor, passes, plan.found.privates[i], shifts[i]);
  editor.index(passes);
  if (!plan.on_lanes || plan.may_start_over) improve(passes);
  partials.give();
}

void merge_chunks(Editor& editor, Partials& totals) {
  const std::vector<Scalar> kinds = totals.variables();
  if (kinds.empty()) return;
  repeat_briefly(editor, editor.query("chunks", Type::integer, {}), [&](const Scalar& chunk) {
    std::int64_t position = 0;
    totals.merge(mapped(kinds, [&](const Scalar& kind) {
      const Scalar place =
          plus(editor, times(editor, chunk, integer(std::ssize(kinds))), integer(position++));
      return from_word(editor, editor.query("partial", Type::integer, {place}), kind.type);
    }));
  });
}

void write_chunks(const Plan& plan, const Substitution& substitution, Partials& totals,
                  const std::function<void(Body&)>& improve) {
  Editor& editor = plan.editor;
  Scalar counted_bytes = integer(0);
  for (const Independence::Private& own : plan.found.privates) {
    if (own.counts)
      counted_bytes = plus(editor, counted_bytes, editor.query("bytes_of_array", Type::integer, {own.block}));
  }
  const Scalar pass = editor.variable(Type::integer);
  const Scalar end = editor.variable(Type::integer);
  editor.code.variables[pass.variable].is_position = true;
  std::vector<Scalar> operands{pass,
                               end,
                               plan.passes,
                               plan.nanoseconds,
                               integer(std::ssize(totals.variables())),
                               boolean(plan.may_fail()),
                               boolean(plan.may_start_over),
                               counted_bytes};
  operands.insert(operands.end(), plan.found.written.begin(), plan.found.written.end());
  editor.write_into(editor.append({.action = Action::chunks, .operands = operands}).body,
                    [&] { write_chunk(plan, substitution, pass, end, totals, improve); });
  merge_chunks(editor, totals);
}

/// Gives the passes to the GPU, or else to the host's threads, or leaves them for the loops inside to launch.
void write_launch(Plan& plan, const Substitution& substitution, Partials& totals, const Scalar& done,
                  const std::function<void(Body&)>& improve) {
  Editor& editor = plan.editor;
  const auto provided = [&](const Scalar& condition, const std::function<void()>& write) {
    editor.write_into(editor.append({.action = Action::provided, .operands = {condition}}).body, write);
  };
  const Offload made = offload(plan, substitution, totals);
  plan.on_gpu = made.obstacle.empty();
  plan.gpu_obstacle = made.obstacle;
  const Scalar has_inner = editor.variable(Type::boolean);
  plan.has_launches_inside =
      editor.append({.target = has_inner.variable, .operation = "copy", .operands = {boolean(false)}})
          .operands.data();
  const Scalar prefers_inner =
      editor.query("prefers_inner_launches", Type::boolean, {plan.nanoseconds, made.items});
  provided(editor.negation(editor.both(has_inner, prefers_inner)), [&] {
    const Scalar is_launched = editor.declare(boolean(false));
    if (plan.on_gpu) {
      provided(editor.both(made.condition, plan.found.suits_threads), [&] {
        editor.move(is_launched, call_run(editor, Action::order, "launch", Type::boolean, made.operands));
        provided(is_launched, [&] { merge_chunks(editor, totals); });
      });
    }
    provided(editor.negation(is_launched), [&] { write_chunks(plan, substitution, totals, improve); });
    editor.move(done, plan.passes);
  });
}

/// Returns how many passes it does.
Scalar write_reordered(Plan& plan, Substitution substitution, const std::function<void(Body&)>& improve) {
  Editor& editor = plan.editor;
  for (const Nest::Entry& write : plan.nest.held_writes) substitution.omitted.insert(write.statement);
  Body first;
  editor.write_into(first, [&] { read_invariants(plan, substitution); });
  editor.index(first);
  for (Statement& statement : first) editor.append(std::move(statement));
  Partials totals(editor, plan.found.reductions, nullptr, false);
  const bool may_launch = plan.on_threads && editor.function.manifest.has_gpu;
  const Scalar done = plan.on_threads && !may_launch ? plan.passes : editor.declare(integer(0));
  if (may_launch) {
    write_launch(plan, substitution, totals, done, improve);
  } else if (plan.on_threads) {
    write_chunks(plan, substitution, totals, improve);
  } else {
    write_packs(plan, substitution, done, plan.passes, totals);
  }
  totals.finish();
  for (const Statement& write : plan.nest.held) editor.append(write);
  return done;
}

}  // namespace

Scalar induction_at(Editor& editor, const Nest::Induction& induction, const Scalar& pass) {
  return plus(editor, induction.start, times(editor, pass, integer(induction.step)));
}

void stop_at_failures(Editor& editor, Body& passes) {
  editor.rewrite(passes, [&](Statement& statement) {
    if (is_failing_path(statement))
      statement = {.action = Action::check, .operands = {editor.negation(statement.operands[0])}};
  });
}

void write_faster_form(Plan& plan, const std::function<void(Body&)>& improve) {
  Editor& editor = plan.editor;
  editor.write_into(editor.append({.action = Action::provided, .operands = {plan.guard.condition()}}).body,
                    [&] {
                      for (const Statement& write : plan.nest.held) {
                        editor.append({.action = Action::declare, .operands = {write.operands[2]}});
                        editor.move(write.operands[2], editor.read_back(write));
                      }
                      Substitution substitution = plan.guard.simplified;
                      std::erase_if(substitution.values,
                                    [&](const auto& entry) { return plan.nest.order.contains(entry.first); });
                      Scalar done = plan.passes;
                      if (plan.on_threads || plan.on_lanes) {
                        done = write_reordered(plan, substitution, improve);
                      } else {
                        write_passes(plan, substitution, editor.declare(integer(0)), plan.passes, nullptr);
                      }
                      for (const auto& [variable, induction] : plan.nest.inductions)
                        editor.move({Type::integer, variable}, induction_at(editor, induction, done));
                    });
}

}  // namespace hotloop::formula::detail
