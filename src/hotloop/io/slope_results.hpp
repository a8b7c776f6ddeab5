#pragma once

#include <array>
#include <span>
#include <string>

#include "hotloop/core/output_file.hpp"
#include "hotloop/slope/slope.hpp"

namespace hotloop::io {

/// The method of a study, or "bishop+spencer" if each governs some trials.
std::string method_of(const slope::Study& study);

std::string to_json(const slope::Result& result);
std::string sweep_to_json(std::span<const slope::Axis> axes, const slope::Study& study);
std::string to_json(const slope::Reliability& reliability, const slope::Study& study);

/// A few aligned lines for a person to read.
std::string to_text(const slope::Result& result);
std::string to_text(const slope::Reliability& reliability);

/// A row for each slip, led by the values of its trial, if there are trials.
void write_slips_csv(OutputFile& file, std::span<const slope::Slip> slips, const slope::Trials& trials = {});

/// The names of the numbers in a row of a slice table, and those numbers.
inline constexpr std::array<std::string_view, 16> slice_columns{"x",
                                                                "y",
                                                                "width",
                                                                "length",
                                                                "alpha_deg",
                                                                "cohesion",
                                                                "friction_angle_deg",
                                                                "pore_pressure",
                                                                "vertical",
                                                                "horizontal",
                                                                "couple",
                                                                "m_alpha",
                                                                "normal",
                                                                "shear",
                                                                "interslice_normal",
                                                                "interslice_shear"};
std::array<double, slice_columns.size()> numbers_of(const slope::SliceRow& row);

void write_slices_csv(OutputFile& file, std::span<const slope::SliceRow> rows);

/// With a fixed number of decimals.
std::string fixed_text(double value, int decimals);

}  // namespace hotloop::io
