// Passes over a whole function that deal with memory.
#include <algorithm>

#include "hotloop/formula/detail/analysis.hpp"
#include "hotloop/formula/jit/editor.hpp"

namespace hotloop::formula::detail {
namespace {

/// Whether it may change any memory at all.
bool is_opaque(const Statement& statement) {
  return statement.action == Action::order &&
         (statement.operation == "routine" || statement.operation == "call_host");
}

class Hoisting {
 public:
  Hoisting(Editor& editor, Body& parent, Body::iterator loop)
      : editor_(editor), parent_(parent), loop_(loop) {
    for_each_statement(loop->body, [&](const Statement& statement) {
      if (statement.target >= 0) inside_.insert(statement.target);
      if (statement.action == Action::declare) {
        for (const Scalar& declared : statement.operands) inside_.insert(declared.variable);
      }
      if (statement.action == Action::order) resized_.insert(statement.number);
      calls_routine_ = calls_routine_ || statement.operation == "routine";
    });
    visit(loop->body, true);
  }

 private:
  bool may_move(const Statement& statement, bool is_at_top) const {
    if (std::ranges::any_of(statement.operands,
                            [&](const Scalar& x) { return inside_.contains(x.variable); }))
      return false;
    if (statement.action == Action::compute) return statement.operation != "copy";
    if (statement.action == Action::signal) return is_at_top;
    if (statement.operation != "header" || calls_routine_ || resized_.contains(statement.number))
      return false;
    // A container that stands beside None in a choice may be null.
    const Statement* const source = editor_.definition(statement.operands[0]);
    return is_at_top || (source != nullptr && source->action != Action::compute);
  }

  void visit(Body& body, bool is_at_top) {
    for (auto statement = body.begin(); statement != body.end();) {
      const auto current = statement++;
      if (may_move(*current, is_at_top)) {
        inside_.erase(current->target);
        parent_.splice(loop_, body, current);
        continue;
      }
      is_at_top = false;
      if (current->action != Action::routine) visit(current->body, false);
    }
  }

  Editor& editor_;
  Body& parent_;
  Body::iterator loop_;
  std::set<int> inside_;
  std::set<int> resized_;
  bool calls_routine_ = false;
};

class Forwarding {
 public:
  explicit Forwarding(Editor& editor) : editor_(editor) {}

  struct Content {
    int site;
    Scalar block;
    std::string_view type;
    Scalar value;
  };
  using Contents = std::map<int, Content>;  // by the variable of the address

  void visit(Body& body, Contents contents) {
    for (auto statement = body.begin(); statement != body.end();) {
      for (Scalar& operand : statement->operands) operand = renamed_(operand);
      if (statement->action == Action::read) {
        const Content read{statement->number, statement->operands[0], statement->operation,
                           target_of(editor_.code, *statement)};
        const auto [known, is_new] = contents.try_emplace(statement->operands[1].variable, read);
        if (!is_new && known->second.type == read.type) {
          renamed_.values[statement->target] = known->second.value;
          statement = body.erase(statement);
          continue;
        }
      }
      const bool repeats = statement->action == Action::loop;
      if (!repeats) visit(statement->body, statement->action == Action::routine ? Contents() : contents);
      forget(*statement, contents);
      for_each_statement(statement->body, [&](const Statement& inner) { forget(inner, contents); });
      if (repeats) visit(statement->body, contents);
      if (statement->action == Action::write) {
        const std::vector<Scalar>& x = statement->operands;
        contents[x[1].variable] = {statement->number, x[0], statement->operation, x[2]};
      }
      ++statement;
    }
  }

 private:
  void forget(const Statement& statement, Contents& contents) const {
    if (statement.action != Action::write && statement.action != Action::order) return;
    std::erase_if(contents, [&](const auto& entry) {
      const Content& content = entry.second;
      if (statement.action == Action::order)
        return is_opaque(statement) || (content.site >= 0 && content.site == statement.number);
      return content.site == statement.number && content.type != "header" &&
             !editor_.are_apart(content.block, statement.operands[0]);
    });
  }

  Editor& editor_;
  Substitution renamed_;
};

void remove_writes(Body& body, const std::function<bool(const Statement&)>& is_needless) {
  body.remove_if([&](const Statement& statement) {
    return statement.action == Action::write && is_needless(statement);
  });
  for (Statement& statement : body) remove_writes(statement.body, is_needless);
}

}  // namespace

void open_failing_paths(Body& body) {
  for (Statement& statement : body) {
    Body& path = statement.body;
    open_failing_paths(path);
    while (statement.action == Action::when && !path.empty() && path.back().action == Action::block &&
           !has_action(path.back().body, Action::exit)) {
      Body inside = std::move(path.back().body);
      path.pop_back();
      path.splice(path.end(), inside);
    }
  }
}

void hoist_invariants(Editor& editor, Body& body) {
  for (auto statement = body.begin(); statement != body.end(); ++statement) {
    hoist_invariants(editor, statement->body);
    if (statement->action == Action::loop) [[maybe_unused]]
      const Hoisting hoisted(editor, body, statement);
  }
}

void forward_memory(Editor& editor) { Forwarding(editor).visit(editor.code.body, {}); }

void remove_unread_arrays(Editor& editor) {
  std::set<int> used;
  for_each_statement(editor.code.body, [&](const Statement& statement) {
    if (statement.operation == "data_of") return;
    for (std::size_t i = statement.action == Action::write ? 1 : 0; i < statement.operands.size(); ++i)
      used.insert(statement.operands[i].variable);
  });
  remove_writes(editor.code.body, [&](const Statement& write) {
    return editor.is_defined_by(write.operands[0], "new_array") && !used.contains(write.operands[0].variable);
  });
}

void add_collections(Editor& editor, Body& body) {
  for (auto loop = body.begin(); loop != body.end(); ++loop) {
    add_collections(editor, loop->body);
    if (loop->action != Action::loop && loop->action != Action::counted) continue;
    std::set<int> made;
    bool makes_blocks = false;
    bool may_keep_them = false;
    for_each_statement(loop->body, [&](const Statement& statement) {
      const std::string_view name = statement.operation;
      makes_blocks = makes_blocks || name.starts_with("new_") || is_opaque(statement);
      if (name.starts_with("new_") || name == "take") {
        made.insert(statement.target);
      } else if (name == "routine") {
        may_keep_them = true;
      } else if ((statement.action == Action::write || statement.action == Action::order) &&
                 statement.number >= 0) {
        const jit::Site& site = editor.function.manifest.sites[statement.number];
        may_keep_them = may_keep_them || site.item.has_blocks() || site.key.has_blocks();
      }
    });
    if (!makes_blocks) continue;
    Body before;
    Statement collect{.action = Action::order, .number = -1, .operation = "collect"};
    editor.write_into(before,
                      [&] { collect.operands.push_back(editor.query("blocks_so_far", Type::integer, {})); });
    for (const Statement& statement : loop->body) {
      if (statement.action != Action::move || editor.code.variables[statement.target].type != Type::integer)
        continue;
      collect.operands.push_back(target_of(editor.code, statement));
      may_keep_them = may_keep_them || std::ranges::any_of(editor.sources_of(statement.operands[0]),
                                                           [&](int x) { return made.contains(x); });
    }
    if (!may_keep_them)
      collect = {.action = Action::order,
                 .number = -1,
                 .operation = "release_since",
                 .operands = {collect.operands[0]}};
    body.splice(loop, before);
    loop->body.push_front(std::move(collect));
  }
}

}  // namespace hotloop::formula::detail
