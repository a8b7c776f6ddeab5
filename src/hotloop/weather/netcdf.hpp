#pragma once

// A thin wrapper of netcdf-c, for the files of this folder.
#include <netcdf.h>

#include <filesystem>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "hotloop/weather/block_shape.hpp"

namespace hotloop::io {

struct NetcdfDimension {
  std::string name;
  Index length = 0;
};

struct NetcdfVariable {
  int id = NC_GLOBAL;
  std::string name;
  nc_type type = NC_NAT;
  std::vector<NetcdfDimension> dimensions;

  Shape shape() const;
  bool is_numeric() const { return type >= NC_BYTE && type <= NC_UINT64 && type != NC_CHAR; }
};

class NetcdfFile {
 public:
  // Opens a local file. The name is never taken for a URL.
  explicit NetcdfFile(const std::filesystem::path& path);
  // Creates a NetCDF-4 file at `path`, which messages call `name`.
  NetcdfFile(const std::filesystem::path& path, std::string name);
  NetcdfFile(const NetcdfFile&) = delete;
  NetcdfFile& operator=(const NetcdfFile&) = delete;
  ~NetcdfFile();

  const std::string& name() const { return name_; }
  const std::vector<NetcdfVariable>& variables() const { return variables_; }
  const NetcdfVariable* find(const std::string& name) const;

  // An attribute; empty if the variable has none of that name and kind.
  std::string text(const NetcdfVariable& variable, const char* attribute) const;
  std::vector<double> numbers(const NetcdfVariable& variable, const char* attribute) const;
  nc_type attribute_type(const NetcdfVariable& variable, const char* attribute) const;
  // Empty for contiguous storage.
  Shape chunk_shape(const NetcdfVariable& variable) const;
  // Whether a chunk must be unpacked whole to get at any of it.
  bool is_filtered(const NetcdfVariable& variable) const;
  // Room for so many values of unpacked chunks. For chunks that are visited once, a cache only adds a copy.
  void cache_chunks(const NetcdfVariable& variable, Index values) const;

  // A whole coordinate, unpacked; or as text, from strings or rows of characters.
  std::vector<double> read_numbers(const NetcdfVariable& variable) const;
  std::vector<std::string> read_strings(const NetcdfVariable& variable) const;
  // Values as they are stored.
  void read(const NetcdfVariable& variable, const Box& box, void* values) const;

  // Adds a variable, and those of its dimensions that are new.
  NetcdfVariable define(const std::string& name, nc_type type, std::vector<NetcdfDimension> dimensions,
                        const Shape& chunk = {});
  void set(const NetcdfVariable& variable, const char* attribute, const std::string& text);
  void set(const NetcdfVariable& variable, const char* attribute, nc_type type,
           const std::vector<double>& numbers);
  void write(const NetcdfVariable& variable, const Box& box, const void* values);
  void write(const NetcdfVariable& variable, const void* values);
  void write_strings(const NetcdfVariable& variable, const std::vector<std::string>& strings);
  // Copies a variable with its attributes and values.
  void copy(const NetcdfFile& from, const NetcdfVariable& variable);
  // Reports what the destructor would hide, such as a full disk.
  void close();

 private:
  // netcdf-c keeps global state, so only one call may run at a time, on any file.
  static std::mutex& library_mutex();

  template <class Function, class... Arguments>
  int attempt(Function function, Arguments... arguments) const {
    const std::lock_guard lock(library_mutex());
    return function(arguments...);
  }
  template <class Function, class... Arguments>
  void call(Function function, Arguments... arguments) const {
    check(attempt(function, id_, arguments...));
  }
  void check(int status) const;
  void list_variables();
  void refuse_if_cut_short(Index file_bytes) const;
  Index bytes_of(nc_type type) const;
  Index coordinate_size(const NetcdfVariable& variable) const;

  std::string name_;
  int id_ = -1;
  std::vector<NetcdfVariable> variables_;
};

}  // namespace hotloop::io
