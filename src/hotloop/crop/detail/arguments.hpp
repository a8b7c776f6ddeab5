#pragma once

// What develop() does with its arguments before and after the kernel.
#include <span>
#include <vector>

#include "hotloop/crop/crop.hpp"

namespace hotloop::crop::detail {

// One call, with its arguments checked.
struct Call {
  Call(std::span<const Array> mean_or_extremes, const Outputs& wanted, const Options& given);

  // The Cells of the scan, with the parameters of the model last. Those that are not given are numbers, which
  // lie in `numbers` so that a GPU gets them in one copy.
  [[nodiscard]] std::vector<Array> cell_values(Memory memory, Array& numbers) const;
  // The kernel reports only that something was out of range. This finds what it was, slowly.
  [[noreturn]] void explain_refusal() const;

  std::span<const Array> temperatures;
  const Outputs& outputs;
  const Options& options;
  DType precision;
  int axis = 0;
  Index steps = 0;
  Shape cells;
};

}  // namespace hotloop::crop::detail
