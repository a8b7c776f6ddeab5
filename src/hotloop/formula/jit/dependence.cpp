// Whether one pass of a loop can touch memory that another writes.
#include <algorithm>

#include "hotloop/formula/jit/nest.hpp"

namespace hotloop::formula::detail {
namespace {

/// A read or a write: its position along each axis of the array that its view was taken from.
struct Access {
  int site = -1;
  bool writes = false;
  Scalar block;
  Scalar root;
  std::map<OperandKey, Linear> positions;  // by the stride; 0 where there is none
  bool is_understood = true;
  const Nest::Entry* entry = nullptr;  // none for a held element
};

class Dependence {
 public:
  Dependence(Editor& editor, const Nest& nest, Guard& guard, jit::Promise promise)
      : editor_(editor), nest_(nest), guard_(guard), promise_(promise) {}

  Independence find() {
    if (nest_.leaves_early)
      found_.obstacle = "a pass may leave the loop, by break, return or an exception that is caught";
    for (const Nest::Entry& entry : nest_.entries) note(entry);
    for (const Statement& write : nest_.held) accesses_.push_back(access_of(write));
    if (!found_.obstacle.empty()) return std::move(found_);
    find_reductions(editor_, nest_, found_);
    if (found_.obstacle.empty() || !nest_.held.empty())
      found_.keeps_held_apart = guard_.attempt([&] { return check_containers() && check_memory(); });
    return std::move(found_);
  }

 private:
  bool stop(const std::string& obstacle) {
    if (found_.obstacle.empty()) found_.obstacle = obstacle;
    return false;
  }

  /// Whether the pass itself made it.
  bool is_private(const Scalar& block) const {
    return nest_.varies(block) && std::ranges::all_of(editor_.sources_of(block), [&](int source) {
             const Scalar x{Type::integer, source};
             return nest_.varies(x) &&
                    (editor_.is_defined_by(x, "new_array") || editor_.is_defined_by(x, "new_container"));
           });
  }

  /// A set needs Python's hash of a string.
  bool may_hash_text(const Statement& statement) const {
    const jit::Manifest& manifest = editor_.function.manifest;
    const bool finds = statement.operation == "find";
    if ((!finds && statement.operation != "insert") || !manifest.sites[statement.number].is_set())
      return false;
    const std::function<bool(const jit::Layout&)> may_have_text = [&](const jit::Layout& x) {
      return x.form == jit::Layout::Form::text || x.form == jit::Layout::Form::stored ||
             std::ranges::any_of(x.parts, may_have_text);
    };
    return may_have_text(finds ? manifest.keys[bits_of(statement.operands[1])]
                               : manifest.sites[statement.number].key);
  }

  Access access_of(const Statement& statement, const Nest::Entry* entry = nullptr) const {
    Access access{statement.number,
                  statement.action == Action::write,
                  statement.operands[0],
                  statement.operands[1],
                  {}};
    access.entry = entry;
    std::vector<Scalar> strides;
    while (editor_.is_defined_by(access.root, "offset")) {
      const std::vector<Scalar>& x = editor_.definition(access.root)->operands;
      Linear& position = access.positions[operand_key(x[2])];
      position = position.plus(guard_.form_of(x[1]));
      strides.push_back(x[2]);
      access.root = x[0];
    }
    if (access.site >= 0) access.root = access.block;
    // Strides that paths have joined may belong to any axis, unless the address was joined with them.
    access.is_understood =
        !nest_.varies(access.root) && std::ranges::all_of(strides, [&](const Scalar& stride) {
          const int declaration = editor_.declaration_of(stride.variable);
          return !nest_.varies(stride) &&
                 (declaration < 0 ? !editor_.is_defined_by(stride, "choose") ||
                                        editor_.is_defined_by(access.root, "choose")
                                  : declaration == editor_.declaration_of(access.root.variable));
        });
    return access;
  }

  void note(const Nest::Entry& entry) {
    const Statement& statement = *entry.statement;
    const std::string_view name = statement.operation;
    const bool is_call = statement.action == Action::order || statement.action == Action::query;
    if (name == "call_host") {
      // An array or a container in an exception would show what later passes have done.
      const jit::HostCall& call = editor_.function.manifest.calls[bits_of(statement.operands[0])];
      if (!entry.is_failing || call.function == "print" || call.arguments.has_blocks())
        stop("it calls Python for " + call.function);
    } else if (name == "routine") {
      stop("it calls a recursive function");
    } else if (name == "read_text" || name == "write_text" || name == "text_length" ||
               name == "compare_texts" || may_hash_text(statement)) {
      stop("it works on strings");
    } else if (name == "reseed") {
      stop("it seeds the random numbers");
    } else if (statement.action == Action::read || statement.action == Action::write) {
      if (is_private(statement.operands[0])) return;
      name == "header" ? void(searched_.insert(statement.number))
                       : accesses_.push_back(access_of(statement, &entry));
    } else if (is_call && statement.number >= 0 && name != "new_container" &&
               !is_private(statement.operands[0])) {
      name == "find" ? void(searched_.insert(statement.number)) : changes_.push_back(&statement);
    }
  }

  bool check_containers() {
    for (const Statement* change : changes_) {
      const Scalar& container = change->operands[0];
      const jit::Site& site = editor_.function.manifest.sites[change->number];
      const std::string what = "the " +
                               std::string(site.is_instance()    ? "instance"
                                           : site.name == "cell" ? "outer variable"
                                                                 : jit::class_in(site.name)) +
                               editor_.quoted_name(container.variable);
      if (change->operation != "append" || nest_.varies(container)) return stop("it changes " + what);
      const auto is_other = [&](const Statement* x) {
        return x->number == change->number && !same(x->operands[0], container);
      };
      if (searched_.contains(change->number) ||
          std::ranges::count(accesses_, change->number, &Access::site) > 0 ||
          std::ranges::any_of(changes_, is_other)) {
        return stop("it both appends to " + what + " and looks into it");
      }
      if (site.item.has_blocks()) return stop("it appends arrays or containers to " + what);
      add(found_.appended, container);
    }
    return true;
  }

  static void add(std::vector<Scalar>& blocks, const Scalar& block) {
    if (std::ranges::count(blocks, block.variable, &Scalar::variable) == 0) blocks.push_back(block);
  }

  bool check_memory() {
    for (const Access& write : accesses_) {
      if (!write.writes) continue;
      const std::string what =
          (write.site < 0 ? "the array" : "the container") + editor_.quoted_name(write.block.variable);
      if (nest_.varies(write.block))
        return stop("passes write to arrays or containers that they pick themselves");
      if (write.site >= 0 && editor_.function.manifest.sites[write.site].item.has_blocks())
        return stop("it stores arrays or containers in " + what);
      if (std::ranges::count(found_.written, write.block.variable, &Scalar::variable) == 0 &&
          write.site < 0 && !editor_.is_defined_by(write.block, "new_array")) {
        guard_.require(editor_.negation(editor_.query("overlaps_itself", Type::boolean, {write.block})));
      }
      add(found_.written, write.block);
      if (promise_ == jit::Promise::independent) continue;
      for (const Access& other : accesses_) {
        const bool is_same_array = write.site < 0 && same(write.block, other.block);
        const bool is_held = &other == &write && write.entry == nullptr;
        if (other.site != write.site || is_held || (is_same_array && has_copies(write.block)) ||
            are_independent(write, other))
          continue;
        if (const auto own = is_same_array ? as_private(editor_, nest_, guard_, write.block) : std::nullopt) {
          found_.privates.push_back(*own);
          continue;
        }
        return stop(other.writes ? "two passes may write the same element of " + what
                                 : "a pass may read an element of " + what + " that another writes");
      }
    }
    return true;
  }

  bool has_copies(const Scalar& block) const {
    return std::ranges::any_of(found_.privates, [&](const auto& own) { return same(own.block, block); });
  }

  bool require_apart(const Access& write, const Scalar& block) {
    if (same(write.block, block) && has_copies(block)) return false;
    if (editor_.are_apart(write.block, block) ||
        !tested_.emplace(write.block.variable, block.variable).second)
      return true;
    if (same(write.block, block) || nest_.varies(block)) return promise_ == jit::Promise::by_user;
    return guard_.require(
        write.site >= 0 ? editor_.compare("!=", write.block, block)
                        : editor_.negation(editor_.query("overlap", Type::boolean, {write.block, block})));
  }

  bool are_independent(const Access& write, const Access& other) {
    if (!same(write.block, other.block)) {
      if (!nest_.varies(other.block)) return require_apart(write, other.block);
      // What it is set to inside the loop, from variables that can be seen before it.
      return std::ranges::all_of(invariant_sources(other.block),
                                 [&](const Scalar& x) { return require_apart(write, x); });
    }
    const bool is_promised = promise_ == jit::Promise::by_user;
    if (!write.is_understood || !other.is_understood || !same(write.root, other.root)) return is_promised;
    std::set<OperandKey> axes;
    for (const Access* access : {&write, &other}) {
      for (const auto& [axis, position] : access->positions) axes.insert(axis);
    }
    const auto along = [](const Access& access, const OperandKey& axis) {
      return access.positions.contains(axis) ? access.positions.at(axis) : Linear{};
    };
    const auto pairs = mapped(
        axes, [&](const OperandKey& axis) { return std::pair(along(write, axis), along(other, axis)); });
    if (std::ranges::any_of(pairs,
                            [&](const auto& pair) { return differ_for_sure(pair.first, pair.second); }))
      return true;
    Scalar differ = boolean(false);
    for (const auto& pair : pairs) {
      guard_.attempt([&] {
        const Scalar here = differ_if(pair.first, pair.second);
        differ = editor_.either(differ, here);
        return !here.is(0);
      });
    }
    if (const Scalar is_read_first = reads_first(write, other); !is_read_first.is(0)) {
      found_.suits_threads = editor_.both(found_.suits_threads, differ);
      differ = editor_.either(differ, is_read_first);
    }
    if (!differ.is(0)) return guard_.require(differ);
    return is_promised && std::ranges::any_of(pairs, [&](const auto& pair) {
             return is_unknown(pair.first) || is_unknown(pair.second);
           });
  }

  /// A condition under which each element is read before it is written, on lanes too, as in a[i] = a[i + 1].
  Scalar reads_first(const Access& write, const Access& read) {
    if (read.writes || write.entry == nullptr || write.entry < read.entry ||
        write.entry->depth + read.entry->depth > 0)
      return boolean(false);
    for (const auto& [axis, position] : write.positions) {
      if (!position.terms.contains(guard_.pass) || !read.positions.contains(axis)) continue;
      const Linear lead = read.positions.at(axis).plus(position, -1);
      if (lead.terms.contains(guard_.pass) || has_varying(lead) || has_varying(position)) continue;
      return guard_.is_nonnegative(Linear{}.plus(lead, position.terms.at(guard_.pass) > 0 ? 1 : -1));
    }
    return boolean(false);
  }

  bool has_varying(const Linear& position) const {
    return std::ranges::any_of(position.terms,
                               [&](const auto& term) { return nest_.order.contains(term.first); });
  }

  std::vector<Scalar> invariant_sources(const Scalar& block) const {
    std::vector<Scalar> sources;
    std::set<int> seen;
    const std::function<void(const Scalar&)> follow = [&](const Scalar& x) {
      if (!x.is_variable() || !seen.insert(x.variable).second || is_private(x)) return;
      bool is_passed_on = false;
      for (const Nest::Entry& entry : nest_.entries) {
        const Statement& statement = *entry.statement;
        if (statement.target != x.variable ||
            (statement.action != Action::move && statement.operation != "copy"))
          continue;
        is_passed_on = true;
        follow(statement.operands[0]);
      }
      if (!is_passed_on) sources.push_back(x);
    };
    follow(block);
    return sources;
  }

  bool is_unknown(const Linear& position) const {
    return std::ranges::any_of(position.terms, [&](const auto& term) {
      return nest_.order.contains(term.first) && !editor_.code.variables[term.first].is_position;
    });
  }

  /// Whether the positions differ in any two passes, whatever the data.
  bool differ_for_sure(const Linear& a, const Linear& b) const {
    if (a.terms != b.terms || has_varying(a)) return false;
    const auto gap = static_cast<std::int64_t>(a.constant - b.constant);
    return a.terms.contains(guard_.pass) ? gap == 0 || gap % a.terms.at(guard_.pass) != 0 : gap != 0;
  }

  /// The position as pace * pass + rest, if its pace is the same throughout.
  std::optional<std::pair<Linear, Linear>> split(Linear position) const {
    Linear pace;
    for (const auto& [variable, coefficient] : std::map(position.terms)) {
      const Scalar term{Type::integer, variable};
      if (variable == guard_.pass) {
        pace.constant += coefficient;
        position.terms.erase(variable);
      } else if (nest_.varies(term) && editor_.is_defined_by(term, "wrapping_multiply")) {
        const std::vector<Scalar>& x = editor_.definition(term)->operands;
        const std::size_t fixed = nest_.varies(x[0]) ? 1 : 0;
        Linear moving = guard_.form_of(x[1 - fixed]);
        if (nest_.varies(x[fixed]) || moving.terms.size() != 1 || !moving.terms.contains(guard_.pass))
          continue;
        const Linear factor = guard_.form_of(x[fixed]);
        pace = pace.plus(factor, coefficient * moving.terms[guard_.pass]);
        position.terms.erase(variable);
        position = position.plus(factor, coefficient * static_cast<std::int64_t>(moving.constant));
      }
    }
    return pace == Linear{} ? std::nullopt : std::optional(std::pair(pace, position));
  }

  /// A condition under which they do.
  Scalar differ_if(const Linear& a, const Linear& b) {
    const auto exceeds = [&](const Linear& high, const Linear& low, const Linear& margin) {
      const auto least = guard_.bound(high, false);
      const auto most = guard_.bound(low, true);
      return least && most ? guard_.is_nonnegative(least->plus(margin).plus(*most, -1).plus({{}, -1}))
                           : boolean(false);
    };
    const auto first = split(a);
    const auto second = split(b);
    // Each pass keeps to a stretch of its own, as with a[i * n + j].
    if (first && second && first->first == second->first) {
      const Linear pace =
          first->first.terms.empty() ? Linear{{}, std::abs(first->first.constant)} : first->first;
      const Scalar keeps_within = editor_.both(exceeds(first->second, second->second, pace),
                                               exceeds(second->second, first->second, pace));
      if (a.plus(b, -1).terms.empty()) return keeps_within;
      return editor_.either(keeps_within, editor_.either(exceeds(a, b, {}), exceeds(b, a, {})));
    }
    return a == b ? boolean(false) : editor_.either(exceeds(a, b, {}), exceeds(b, a, {}));
  }

  Editor& editor_;
  const Nest& nest_;
  Guard& guard_;
  jit::Promise promise_;
  Independence found_;
  std::vector<Access> accesses_;
  std::vector<const Statement*> changes_;
  std::set<int> searched_;  // sites
  std::set<std::pair<int, int>> tested_;
};

}  // namespace

Independence independence_of(Editor& editor, const Nest& nest, Guard& guard, jit::Promise promise) {
  return Dependence(editor, nest, guard, promise).find();
}

}  // namespace hotloop::formula::detail
