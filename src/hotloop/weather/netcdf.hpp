#pragma once

// A thin wrapper of netcdf-c, for the files of this folder.
#include <netcdf.h>

#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "hotloop/weather/block_shape.hpp"
#include "hotloop/weather/cf.hpp"

namespace hotloop::io {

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
  // Those of all groups.
  CfVariables variables() const { return variables_; }
  const CfVariable* find(const std::string& name) const;
  nc_type type_of(const CfVariable& variable) const { return handle_of(variable).type; }

  // Empty for contiguous storage.
  Shape chunk_shape(const CfVariable& variable) const;
  // Whether a chunk must be unpacked whole to get at any of it.
  bool is_filtered(const CfVariable& variable) const;
  // Room for so many values of unpacked chunks. For chunks that are visited once, a cache only adds a copy.
  void cache_chunks(const CfVariable& variable, Index values) const;

  // A whole coordinate, unpacked; or as text, from strings or rows of characters.
  std::vector<double> read_numbers(const CfVariable& variable) const;
  std::vector<std::string> read_strings(const CfVariable& variable) const;
  // Values as they are stored.
  void read(const CfVariable& variable, const Box& box, void* values) const;

  // Adds a variable, and those of its dimensions that are new.
  CfVariable define(const std::string& name, nc_type type, const std::vector<std::string>& dimensions,
                    const Shape& shape, const Shape& chunk = {});
  // A variable without a name stands for the file.
  void set(const CfVariable& variable, const char* attribute, const std::string& text);
  void set(const CfVariable& variable, const char* attribute, nc_type type,
           const std::vector<double>& numbers);
  void write(const CfVariable& variable, const Box& box, const void* values);
  void write(const CfVariable& variable, const void* values);
  void write_strings(const CfVariable& variable, const std::vector<std::string>& strings);
  // Copies a variable with its attributes and values, out of any group.
  void copy(const NetcdfFile& from, const CfVariable& variable);
  // Reports what the destructor would hide, such as a full disk.
  void close();

 private:
  struct Handle {
    int group, id;
    nc_type type;
  };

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
  template <class Function, class... Arguments>
  void call_on(const CfVariable& variable, Function function, Arguments... arguments) const {
    const Handle handle = handle_of(variable);
    check(attempt(function, handle.group, handle.id, arguments...));
  }
  Handle handle_of(const CfVariable& variable) const;
  void check(int status) const;
  void list_variables(int group, const std::string& prefix, std::map<int, std::string> dimension_names);
  void read_attributes(CfVariable& variable) const;
  void refuse_if_cut_short(Index file_bytes) const;
  Index bytes_of(nc_type type) const;
  Index coordinate_size(const CfVariable& variable) const;

  std::string name_;
  int id_ = -1;
  std::vector<CfVariable> variables_;
  std::map<std::string, Handle> handles_;
};

}  // namespace hotloop::io
