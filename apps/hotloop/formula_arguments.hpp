// What `hotloop map` and `hotloop sweep` share.
#pragma once

#include "command.hpp"
#include "hotloop/formula/formula.hpp"
#include "shared_writer.hpp"
#include "values.hpp"

namespace hotloop::app {

// The command's errors have one line, so this drops the quoted text and caret from those about a formula.
Action without_carets(Action action);

// A formula and its settings, as the command line gives them.
struct FormulaText {
  std::string text;
  std::optional<std::string> precision;

  void define(Command& command, const std::string& example);
  // Each division by zero, overflow or invalid value that it meets is noted once.
  [[nodiscard]] formula::Function function(const Context& context) const;
};

// NAME=VALUE from the command line.
struct Assignment {
  std::size_t parameter;
  std::string value;
};

// Nothing if the argument does not have that form. Throws for a name that the formula lacks, or that
// `earlier` has.
std::optional<Assignment> parse_assignment(const formula::Function& function, const std::string& argument,
                                           const std::vector<Assignment>& earlier);

// This rank's boxes, of a size to stream and small enough that every rank gets some.
std::vector<io::Box> own_boxes(const Shape& shape, Index elements, io::Order order,
                               const Shape& whole_axes = {});

// A formula's results on their way to a file or to JSON. Several lie side by side on a last axis.
class FormulaOutput {
 public:
  FormulaOutput(const Context& context, DType dtype, const Shape& shape, Index columns,
                io::BlockWriterOptions options);

  // Whether several threads may fill boxes at once.
  [[nodiscard]] bool takes_threads() const { return writer_ && writer_->takes_threads(); }
  // `compute` fills one array for each column.
  void fill(const io::Box& box, const std::function<void(const formula::Arrays&)>& compute);
  void finish(io::OrderedJson description);

 private:
  const Context& context_;
  DType dtype_;
  Shape shape_;
  Index columns_;
  std::optional<SharedWriter> writer_;
  GatheredBlocks for_json_;
};

// "result", or "result1", "result2" and so on.
std::vector<std::string> result_names(std::size_t count);

}  // namespace hotloop::app
