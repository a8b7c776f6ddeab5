#pragma once

#include <span>
#include <string>

#include "hotloop/core/output_file.hpp"
#include "hotloop/slope/slope.hpp"

namespace hotloop::io {

std::string to_json(const slope::Result& result);
std::string sweep_to_json(std::span<const slope::Axis> axes, const slope::Study& study, slope::Method method);
std::string to_json(const slope::Reliability& reliability, const slope::Study& study, slope::Method method);

/// A few aligned lines for a person to read.
std::string to_text(const slope::Result& result);
std::string to_text(const slope::Reliability& reliability);

/// A row for each slip, led by the values of its trial, if there are trials.
void write_slips_csv(OutputFile& file, std::span<const slope::Slip> slips, const slope::Trials& trials = {});

/// With a fixed number of decimals.
std::string fixed_text(double value, int decimals);

}  // namespace hotloop::io
