#include "hotloop/neat/detail/job.hpp"

namespace hotloop::neat::detail {

Array binary_in(const Binary& binary, Memory memory) {
  return Array(binary.lines[0].bytes, {std::ssize(binary.lines) * Index{sizeof(Binary::CacheLine)}})
      .to(memory);
}

void check_result(const Array& result, const Shape& shape, const char* name) {
  require(result.shape() == shape, name, " have the shape ", result.shape(), "; expected ", shape);
  require(result.writable() && is_floating(result.dtype()), name, " must be a writable array of floats");
}

void check_options(const Program& program, const Options& options) {
  const int needed = program.custom_activations;
  require(needed <= options.custom.activations, "the networks use custom activation ", needed - 1,
          ", but the options bring ", options.custom.activations);
  require(options.loss != Loss::custom || options.custom.has_loss, "the options bring no custom loss");
  require(!options.state || program.recurrent, "feed-forward networks have no state");
  require(!options.state || (options.state.writable() && is_floating(options.state.dtype())),
          "the state must be a writable array of floats");
}

void check_state(const Array& state, const Shape& shape) {
  require(state.shape() == shape, "the state has the shape ", state.shape(), "; expected ", shape,
          ", which is (nodes, sequences)");
}

CustomKernel::Launches kernels_for(const Program& program, const Options& options, DType precision) {
  const bool custom = program.custom_activations > 0 || options.loss == Loss::custom;
  const CustomKernel kernel = custom ? options.custom : built_in_kernel();
  const CustomKernel::Launches launches = precision == DType::float32 ? kernel.in_float : kernel.in_double;
  require(launches.evaluate != nullptr, "the custom functions were not compiled for ", precision);
  return launches;
}

}  // namespace hotloop::neat::detail
