#include "hotloop/weather/netcdf.hpp"

#include <netcdf_filter.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <utility>

#include "hotloop/core/error.hpp"
#include "hotloop/weather/netcdf_library.hpp"

namespace hotloop::io {
namespace {

using NetcdfName = std::array<char, NC_MAX_NAME + 1>;

// Coordinates are read whole, and a compressed file can declare any size.
constexpr double most_coordinate_values = 1 << 25;

std::vector<std::size_t> unsigned_extents(const Shape& extents) { return {extents.begin(), extents.end()}; }

double declared_values(const CfVariable& variable) {
  double values = 1;
  for (const Index length : variable.shape) values *= static_cast<double>(length);
  return values;
}

std::optional<DType> dtype_of_netcdf(nc_type type) {
  switch (type) {
    case NC_BYTE: return DType::int8;
    case NC_UBYTE: return DType::uint8;
    case NC_SHORT: return DType::int16;
    case NC_USHORT: return DType::uint16;
    case NC_INT: return DType::int32;
    case NC_UINT: return DType::uint32;
    case NC_INT64: return DType::int64;
    case NC_UINT64: return DType::uint64;
    case NC_FLOAT: return DType::float32;
    case NC_DOUBLE: return DType::float64;
    default: return {};
  }
}

std::string without_padding(std::string text) {
  text.resize(std::strlen(text.c_str()));
  text.erase(text.find_last_not_of(' ') + 1);
  return text;
}

std::vector<std::string> take_strings(std::vector<char*>& pointers) {
  std::vector<std::string> strings;
  strings.reserve(pointers.size());
  for (const char* pointer : pointers) strings.emplace_back(pointer != nullptr ? pointer : "");
  HOTLOOP_NETCDF(nc_free_string)(pointers.size(), pointers.data());
  return strings;
}

}  // namespace

std::mutex& NetcdfFile::library_mutex() {
  static std::mutex mutex;
  return mutex;
}

NetcdfFile::NetcdfFile(const std::filesystem::path& path) : name_(path.string()) {
  if (!std::filesystem::is_regular_file(path)) fail(ErrorKind::io, name_, ": no such file");
  // A canonical path begins with one slash and holds no "//", so netcdf-c sees no URL in it.
  check(attempt(HOTLOOP_NETCDF(nc_open), std::filesystem::canonical(path).c_str(), NC_NOWRITE, &id_));
  try {
    list_variables(id_, "", {});
    refuse_if_cut_short(static_cast<Index>(std::filesystem::file_size(path)));
  } catch (...) {
    attempt(HOTLOOP_NETCDF(nc_close), id_);
    throw;
  }
}

NetcdfFile::NetcdfFile(const std::filesystem::path& path, std::string name) : name_(std::move(name)) {
  const auto local = std::filesystem::weakly_canonical(std::filesystem::absolute(path));
  check(attempt(HOTLOOP_NETCDF(nc_create), local.c_str(), NC_NETCDF4 | NC_CLOBBER, &id_));
  int before = 0;
  call(HOTLOOP_NETCDF(nc_set_fill), NC_NOFILL, &before);
}

NetcdfFile::~NetcdfFile() {
  if (id_ >= 0) attempt(HOTLOOP_NETCDF(nc_close), id_);
}

void NetcdfFile::close() { check(attempt(HOTLOOP_NETCDF(nc_close), std::exchange(id_, -1))); }

void NetcdfFile::check(int status) const {
  if (status == NC_NOERR) return;
  // Whatever goes wrong below netcdf-c is "HDF error" to it.
  const bool no_room = errno == ENOSPC || errno == EFBIG || errno == EDQUOT;
  const char* cause =
      status == NC_EHDFERR ? "it is damaged or cut short (HDF5 error)" : HOTLOOP_NETCDF(nc_strerror)(status);
  fail(ErrorKind::io, name_, ": ", no_room ? std::strerror(errno) : cause);
}

// A group may use the dimensions of those above it.
void NetcdfFile::list_variables(int group, const std::string& prefix,
                                std::map<int, std::string> dimension_names) {
  const auto ids = [&](auto list, auto... rest) {
    int count = 0;
    check(attempt(list, group, &count, nullptr, rest...));
    std::vector<int> found(count);
    check(attempt(list, group, &count, found.data(), rest...));
    return found;
  };
  NetcdfName name{};
  for (const int id : ids(HOTLOOP_NETCDF(nc_inq_dimids), 0)) {
    check(attempt(HOTLOOP_NETCDF(nc_inq_dimname), group, id, name.data()));
    dimension_names[id] = prefix + name.data();
  }
  for (const int id : ids(HOTLOOP_NETCDF(nc_inq_varids))) {
    nc_type type = NC_NAT;
    int rank = 0;
    check(attempt(HOTLOOP_NETCDF(nc_inq_var), group, id, name.data(), &type, &rank, nullptr, nullptr));
    CfVariable variable{prefix + name.data(), {}, {}, dtype_of_netcdf(type)};
    handles_[variable.name] = {group, id, type};
    std::vector<int> dimensions(rank);
    call_on(variable, HOTLOOP_NETCDF(nc_inq_vardimid), dimensions.data());
    for (const int dimension : dimensions) {
      std::size_t length = 0;
      check(attempt(HOTLOOP_NETCDF(nc_inq_dim), group, dimension, name.data(), &length));
      variable.dimensions.push_back(dimension_names.try_emplace(dimension, name.data()).first->second);
      variable.shape.push_back(static_cast<Index>(length));
    }
    require(declared_values(variable) < 0x1p50, name_, ": ", variable.name, " declares too many values");
    read_attributes(variable);
    variables_.push_back(std::move(variable));
  }
  for (const int child : ids(HOTLOOP_NETCDF(nc_inq_grps))) {
    check(attempt(HOTLOOP_NETCDF(nc_inq_grpname), child, name.data()));
    list_variables(child, prefix + name.data() + "/", dimension_names);
  }
}

void NetcdfFile::read_attributes(CfVariable& variable) const {
  int count = 0;
  call_on(variable, HOTLOOP_NETCDF(nc_inq_varnatts), &count);
  for (int number = 0; number < count; ++number) {
    NetcdfName name{};
    nc_type type = NC_NAT;
    std::size_t length = 0;
    call_on(variable, HOTLOOP_NETCDF(nc_inq_attname), number, name.data());
    call_on(variable, HOTLOOP_NETCDF(nc_inq_att), name.data(), &type, &length);
    CfAttribute& attribute = variable.attributes[name.data()];
    attribute.is_floating = type == NC_FLOAT || type == NC_DOUBLE;
    if (length == 0) continue;
    if (type == NC_STRING) {
      std::vector<char*> pointers(length);
      call_on(variable, HOTLOOP_NETCDF(nc_get_att_string), name.data(), pointers.data());
      attribute.text = take_strings(pointers).front();
    } else if (type == NC_CHAR) {
      attribute.text.resize(length);
      call_on(variable, HOTLOOP_NETCDF(nc_get_att_text), name.data(), attribute.text.data());
      attribute.text = without_padding(attribute.text);
    } else if (dtype_of_netcdf(type)) {
      attribute.numbers.resize(length);
      call_on(variable, HOTLOOP_NETCDF(nc_get_att_double), name.data(), attribute.numbers.data());
    }
  }
}

NetcdfFile::Handle NetcdfFile::handle_of(const CfVariable& variable) const {
  return variable.name.empty() ? Handle{id_, NC_GLOBAL, NC_NAT} : handles_.at(variable.name);
}

Index NetcdfFile::bytes_of(nc_type type) const {
  std::size_t bytes = 0;
  call(HOTLOOP_NETCDF(nc_inq_type), type, nullptr, &bytes);
  return static_cast<Index>(bytes);
}

// netcdf-c reads zeros past the end of a classic file, and zero is a likely temperature. It does
// not tell where the data begins either, so the header's size is added up as the format lays it out.
void NetcdfFile::refuse_if_cut_short(Index file_bytes) const {
  int format = 0;
  call(HOTLOOP_NETCDF(nc_inq_format), &format);
  if (format == NC_FORMAT_NETCDF4 || format == NC_FORMAT_NETCDF4_CLASSIC) return;
  const Index count_bytes = format == NC_FORMAT_64BIT_DATA ? 8 : 4;
  const Index offset_bytes = format == NC_FORMAT_CLASSIC ? 4 : 8;
  const auto list = [&](std::size_t bytes) { return count_bytes + static_cast<Index>((bytes + 3) / 4 * 4); };
  const auto attributes = [&](int variable) {
    int count = 0;
    call(HOTLOOP_NETCDF(nc_inq_varnatts), variable, &count);
    Index bytes = 4 + count_bytes;
    for (int number = 0; number < count; ++number) {
      NetcdfName name{};
      nc_type type = NC_NAT;
      std::size_t length = 0;
      call(HOTLOOP_NETCDF(nc_inq_attname), variable, number, name.data());
      call(HOTLOOP_NETCDF(nc_inq_att), variable, name.data(), &type, &length);
      bytes += list(std::strlen(name.data())) + 4 + list(length * bytes_of(type));
    }
    return bytes;
  };

  int dimensions = 0;
  call(HOTLOOP_NETCDF(nc_inq_ndims), &dimensions);
  Index promised = 3 * (4 + count_bytes) + attributes(NC_GLOBAL);
  for (int dimension = 0; dimension < dimensions; ++dimension) {
    NetcdfName name{};
    call(HOTLOOP_NETCDF(nc_inq_dimname), dimension, name.data());
    promised += list(std::strlen(name.data())) + count_bytes;
  }
  for (const auto& variable : variables_) {
    promised += list(variable.name.size()) + (std::ssize(variable.dimensions) + 2) * count_bytes +
                attributes(handle_of(variable).id) + 4 + offset_bytes +
                variable.shape.product() * bytes_of(type_of(variable));
    if (promised > file_bytes) {
      fail(ErrorKind::io, name_, " is cut short: it has ", file_bytes,
           " bytes, and its header promises at least ", promised);
    }
  }
}

const CfVariable* NetcdfFile::find(const std::string& name) const {
  const auto found = std::find_if(variables_.begin(), variables_.end(),
                                  [&](const auto& other) { return other.name == name; });
  return found == variables_.end() ? nullptr : &*found;
}

Shape NetcdfFile::chunk_shape(const CfVariable& variable) const {
  int storage = NC_CONTIGUOUS;
  std::vector<std::size_t> chunk(variable.dimensions.size());
  call_on(variable, HOTLOOP_NETCDF(nc_inq_var_chunking), &storage, chunk.data());
  if (storage != NC_CHUNKED) return {};
  return {chunk.begin(), chunk.end()};
}

bool NetcdfFile::is_filtered(const CfVariable& variable) const {
  std::size_t filters = 0;
  const Handle handle = handle_of(variable);
  return attempt(HOTLOOP_NETCDF(nc_inq_var_filter_ids), handle.group, handle.id, &filters, nullptr) ==
             NC_NOERR &&
         filters > 0;
}

void NetcdfFile::cache_chunks(const CfVariable& variable, Index values) const {
  constexpr std::size_t hash_slots = 1009;
  call_on(variable, HOTLOOP_NETCDF(nc_set_var_chunk_cache),
          static_cast<std::size_t>(values * bytes_of(type_of(variable)) + 1), hash_slots, 1.0F);
}

Index NetcdfFile::coordinate_size(const CfVariable& variable) const {
  require(declared_values(variable) <= most_coordinate_values, name_, ": ", variable.name, " has ",
          variable.shape.product(), " values; the limit for a coordinate is ",
          static_cast<Index>(most_coordinate_values));
  return variable.shape.product();
}

std::vector<double> NetcdfFile::read_numbers(const CfVariable& variable) const {
  std::vector<double> values(coordinate_size(variable));
  if (!values.empty()) call_on(variable, HOTLOOP_NETCDF(nc_get_var_double), values.data());
  const auto scale = variable.numbers("scale_factor");
  const auto offset = variable.numbers("add_offset");
  const auto fill = variable.numbers("_FillValue");
  for (double& value : values) {
    if (!fill.empty() && value == fill[0]) value = std::numeric_limits<double>::quiet_NaN();
    value = value * (scale.empty() ? 1 : scale[0]) + (offset.empty() ? 0 : offset[0]);
  }
  return values;
}

std::vector<std::string> NetcdfFile::read_strings(const CfVariable& variable) const {
  const Index size = coordinate_size(variable);
  if (size == 0) return {};
  if (type_of(variable) == NC_STRING) {
    std::vector<char*> pointers(size);
    call_on(variable, HOTLOOP_NETCDF(nc_get_var_string), pointers.data());
    return take_strings(pointers);
  }
  std::string characters(size, '\0');
  call_on(variable, HOTLOOP_NETCDF(nc_get_var_text), characters.data());
  const Index width = variable.dimensions.empty() ? 1 : variable.shape[variable.shape.size() - 1];
  std::vector<std::string> strings;
  for (Index at = 0; at < size; at += width) strings.push_back(without_padding(characters.substr(at, width)));
  return strings;
}

void NetcdfFile::read(const CfVariable& variable, const Box& box, void* values) const {
  call_on(variable, HOTLOOP_NETCDF(nc_get_vara), unsigned_extents(box.start).data(),
          unsigned_extents(box.extents).data(), values);
}

CfVariable NetcdfFile::define(const std::string& name, nc_type type,
                              const std::vector<std::string>& dimensions, const Shape& shape,
                              const Shape& chunk) {
  std::vector<int> ids(dimensions.size());
  for (int axis = 0; axis < shape.size(); ++axis) {
    const std::string dimension = base_name(dimensions[axis]);
    auto length = static_cast<std::size_t>(shape[axis]);
    if (attempt(HOTLOOP_NETCDF(nc_inq_dimid), id_, dimension.c_str(), &ids[axis]) != NC_NOERR)
      call(HOTLOOP_NETCDF(nc_def_dim), dimension.c_str(), length, &ids[axis]);
    call(HOTLOOP_NETCDF(nc_inq_dimlen), ids[axis], &length);
    require(static_cast<Index>(length) == shape[axis], name_, " would have two dimensions named ", dimension);
  }
  const CfVariable& variable =
      variables_.emplace_back(CfVariable{name, dimensions, shape, dtype_of_netcdf(type)});
  Handle& handle = handles_[name] = {id_, 0, type};
  call(HOTLOOP_NETCDF(nc_def_var), name.c_str(), type, shape.size(), ids.data(), &handle.id);
  if (!chunk.empty()) {
    call_on(variable, HOTLOOP_NETCDF(nc_def_var_chunking), NC_CHUNKED, unsigned_extents(chunk).data());
    cache_chunks(variable, 0);
  }
  return variable;
}

void NetcdfFile::set(const CfVariable& variable, const char* attribute, const std::string& text) {
  call_on(variable, HOTLOOP_NETCDF(nc_put_att_text), attribute, text.size(), text.data());
}

void NetcdfFile::set(const CfVariable& variable, const char* attribute, nc_type type,
                     const std::vector<double>& numbers) {
  call_on(variable, HOTLOOP_NETCDF(nc_put_att_double), attribute, type, numbers.size(), numbers.data());
}

void NetcdfFile::write(const CfVariable& variable, const Box& box, const void* values) {
  call_on(variable, HOTLOOP_NETCDF(nc_put_vara), unsigned_extents(box.start).data(),
          unsigned_extents(box.extents).data(), values);
}

void NetcdfFile::write(const CfVariable& variable, const void* values) {
  call_on(variable, HOTLOOP_NETCDF(nc_put_var), values);
}

void NetcdfFile::copy(const NetcdfFile& from, const CfVariable& variable) {
  const nc_type type = from.type_of(variable);
  const CfVariable copied = define(base_name(variable.name), type, variable.dimensions, variable.shape);
  for (const auto& [name, attribute] : variable.attributes) {
    if (name == "bounds") {
      set(copied, "bounds", base_name(attribute.text));
    } else {
      from.call_on(variable, HOTLOOP_NETCDF(nc_copy_att), name.c_str(), id_, handle_of(copied).id);
    }
  }
  if (type == NC_STRING) {
    write_strings(copied, from.read_strings(variable));
    return;
  }
  std::vector<std::byte> values(from.coordinate_size(variable) * from.bytes_of(type));
  if (values.empty()) return;
  from.call_on(variable, HOTLOOP_NETCDF(nc_get_var), values.data());
  write(copied, values.data());
}

void NetcdfFile::write_strings(const CfVariable& variable, const std::vector<std::string>& strings) {
  std::vector<const char*> pointers;
  pointers.reserve(strings.size());
  for (const auto& string : strings) pointers.push_back(string.c_str());
  write(variable, static_cast<const void*>(pointers.data()));
}

}  // namespace hotloop::io
