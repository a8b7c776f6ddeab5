#include "formula_arguments.hpp"

#include <filesystem>
#include <mutex>
#include <set>

#include "hotloop/core/text.hpp"

namespace hotloop::app {

Action without_carets(Action action) {
  return [action = std::move(action)](const Context& context) {
    try {
      action(context);
    } catch (const Error& error) {
      const std::string_view message = error.what();
      if (!message.ends_with('^')) throw;
      fail(error.kind(), message.substr(0, message.find('\n')));
    }
  };
}

void FormulaText::define(Command& command, const std::string& example) {
  command.argument("FORMULA", text, "A Python expression, such as '" + example + "'");
  command.option("--precision", precision, "Compute and store all floats in this type")
      .choices({"float32", "float64"});
}

formula::Function FormulaText::function(const Context& context) const {
  struct Noted {
    std::mutex mutex;
    std::set<std::string> kinds;
  };
  formula::Options options;
  if (precision) options.precision = *precision == "float32" ? DType::float32 : DType::float64;
  options.on_float_error = [&context, noted = std::make_shared<Noted>()](formula::FloatError error) {
    const std::lock_guard lock(noted->mutex);
    error.place.clear();
    if (noted->kinds.insert(error.kind).second) context.note("warning: " + error.message());
  };
  return formula::Function(text, std::move(options));
}

std::optional<Assignment> parse_assignment(const formula::Function& function, const std::string& argument,
                                           const std::vector<Assignment>& earlier) {
  const std::size_t equals = argument.find('=');
  if (equals == std::string::npos) return std::nullopt;
  const std::vector<std::string>& names = function.parameters();
  const std::string name = argument.substr(0, equals);
  const auto parameter = static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
  if (parameter == names.size()) {
    std::error_code unreadable;
    if (std::filesystem::exists(argument, unreadable)) return std::nullopt;
    std::string known;
    for (const std::string& other : names) known += (known.empty() ? "; it has " : ", ") + other;
    fail(ErrorKind::invalid_argument, "the formula has no parameter ", io::quoted_text(name), known);
  }
  require(std::ranges::find(earlier, parameter, &Assignment::parameter) == earlier.end(), name,
          " is given twice");
  require(equals + 1 < argument.size(), "there is nothing after ", name, "=");
  return Assignment{parameter, argument.substr(equals + 1)};
}

std::vector<io::Box> own_boxes(const Shape& shape, Index elements, io::Order order, const Shape& whole_axes) {
  constexpr Index boxes_per_rank = 8;
  if (mpi::size() > 1) elements = std::min(elements, shape.product() / (boxes_per_rank * mpi::size()));
  return share_of(io::cut_into_boxes(io::Box::whole(shape), std::max<Index>(elements, 1), order, whole_axes));
}

std::vector<std::string> result_names(std::size_t count) {
  std::vector<std::string> names;
  for (std::size_t i = 1; i <= count; ++i) names.push_back(count == 1 ? "result" : concat("result", i));
  return names;
}

FormulaOutput::FormulaOutput(const Context& context, DType dtype, const Shape& shape, Index columns,
                             io::BlockWriterOptions options)
    : context_(context), dtype_(dtype), shape_(shape), columns_(columns), for_json_(dtype) {
  if (columns > 1) shape_.push_back(columns);
  if (!context.json || io::has_extension(context.output, ".npy")) {
    writer_.emplace(context.output, dtype, shape_, std::move(options));
  }
}

void FormulaOutput::fill(const io::Box& box, const std::function<void(const formula::Arrays&)>& compute) {
  io::Box whole = box;
  if (columns_ > 1) {
    whole.start.push_back(0);
    whole.extents.push_back(columns_);
  }
  const Array block = writer_ ? writer_->buffer(whole) : Array::empty(dtype_, whole.extents);
  formula::Arrays parts;
  for (Index column = 0; column < columns_; ++column)
    parts.push_back(columns_ > 1 ? block.at(-1, column) : block);
  compute(parts);
  context_.executor().fence();
  writer_ ? writer_->write(whole, block) : for_json_.add(whole, block);
}

void FormulaOutput::finish(io::OrderedJson description) {
  description.update({{"shape", io::json_of(shape_)}, {"dtype", name_of(dtype_)}});
  if (writer_) {
    writer_->commit();
    return context_.describe_output(description);
  }
  const Array result = for_json_.joined(io::Box::whole(shape_));
  if (!mpi::is_root()) return;
  description["result"] = io::json_of(result);
  context_.deliver(io::json_text(description));
}

}  // namespace hotloop::app
