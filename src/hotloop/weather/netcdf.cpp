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

double declared_values(const NetcdfVariable& variable) {
  double values = 1;
  for (const auto& dimension : variable.dimensions) values *= static_cast<double>(dimension.length);
  return values;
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

Shape NetcdfVariable::shape() const {
  Shape shape;
  for (const auto& dimension : dimensions) shape.push_back(dimension.length);
  return shape;
}

std::mutex& NetcdfFile::library_mutex() {
  static std::mutex mutex;
  return mutex;
}

NetcdfFile::NetcdfFile(const std::filesystem::path& path) : name_(path.string()) {
  if (!std::filesystem::is_regular_file(path)) fail(ErrorKind::io, name_, ": no such file");
  // A canonical path begins with one slash and holds no "//", so netcdf-c sees no URL in it.
  check(attempt(HOTLOOP_NETCDF(nc_open), std::filesystem::canonical(path).c_str(), NC_NOWRITE, &id_));
  try {
    list_variables();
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

void NetcdfFile::list_variables() {
  int count = 0;
  call(HOTLOOP_NETCDF(nc_inq_nvars), &count);
  for (int id = 0; id < count; ++id) {
    NetcdfName name{};
    NetcdfVariable variable{id, {}, NC_NAT, {}};
    int rank = 0;
    call(HOTLOOP_NETCDF(nc_inq_var), id, name.data(), &variable.type, &rank, nullptr, nullptr);
    variable.name = name.data();
    std::vector<int> dimensions(rank);
    call(HOTLOOP_NETCDF(nc_inq_vardimid), id, dimensions.data());
    for (const int dimension : dimensions) {
      std::size_t length = 0;
      call(HOTLOOP_NETCDF(nc_inq_dim), dimension, name.data(), &length);
      variable.dimensions.push_back({name.data(), static_cast<Index>(length)});
    }
    require(declared_values(variable) < 0x1p50, name_, ": ", variable.name, " declares too many values");
    variables_.push_back(std::move(variable));
  }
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
                attributes(variable.id) + 4 + offset_bytes +
                variable.shape().product() * bytes_of(variable.type);
    if (promised > file_bytes) {
      fail(ErrorKind::io, name_, " is cut short: it has ", file_bytes,
           " bytes, and its header promises at least ", promised);
    }
  }
}

const NetcdfVariable* NetcdfFile::find(const std::string& name) const {
  const auto found = std::find_if(variables_.begin(), variables_.end(),
                                  [&](const auto& other) { return other.name == name; });
  return found == variables_.end() ? nullptr : &*found;
}

nc_type NetcdfFile::attribute_type(const NetcdfVariable& variable, const char* attribute) const {
  nc_type type = NC_NAT;
  return attempt(HOTLOOP_NETCDF(nc_inq_atttype), id_, variable.id, attribute, &type) == NC_NOERR ? type
                                                                                                 : NC_NAT;
}

std::string NetcdfFile::text(const NetcdfVariable& variable, const char* attribute) const {
  const nc_type type = attribute_type(variable, attribute);
  if (type != NC_CHAR && type != NC_STRING) return {};
  std::size_t length = 0;
  call(HOTLOOP_NETCDF(nc_inq_attlen), variable.id, attribute, &length);
  if (length == 0) return {};
  if (type == NC_STRING) {
    std::vector<char*> pointers(length);
    call(HOTLOOP_NETCDF(nc_get_att_string), variable.id, attribute, pointers.data());
    return take_strings(pointers).front();
  }
  std::string text(length, '\0');
  call(HOTLOOP_NETCDF(nc_get_att_text), variable.id, attribute, text.data());
  return without_padding(text);
}

std::vector<double> NetcdfFile::numbers(const NetcdfVariable& variable, const char* attribute) const {
  const nc_type type = attribute_type(variable, attribute);
  if (type == NC_NAT) return {};
  if (type == NC_CHAR || type == NC_STRING) {
    // Some writers give a scale or a missing value as text; passing over it would misread the data.
    const std::string written = text(variable, attribute);
    char* end = nullptr;
    const double number = std::strtod(written.c_str(), &end);
    require(end != written.c_str(), name_, ": ", variable.name, ":", attribute, " is '", written,
            "'; expected a number");
    return {number};
  }
  std::size_t length = 0;
  call(HOTLOOP_NETCDF(nc_inq_attlen), variable.id, attribute, &length);
  std::vector<double> numbers(length);
  call(HOTLOOP_NETCDF(nc_get_att_double), variable.id, attribute, numbers.data());
  return numbers;
}

Shape NetcdfFile::chunk_shape(const NetcdfVariable& variable) const {
  int storage = NC_CONTIGUOUS;
  std::vector<std::size_t> chunk(variable.dimensions.size());
  call(HOTLOOP_NETCDF(nc_inq_var_chunking), variable.id, &storage, chunk.data());
  if (storage != NC_CHUNKED) return {};
  return {chunk.begin(), chunk.end()};
}

bool NetcdfFile::is_filtered(const NetcdfVariable& variable) const {
  std::size_t filters = 0;
  return attempt(HOTLOOP_NETCDF(nc_inq_var_filter_ids), id_, variable.id, &filters, nullptr) == NC_NOERR &&
         filters > 0;
}

void NetcdfFile::cache_chunks(const NetcdfVariable& variable, Index values) const {
  constexpr std::size_t hash_slots = 1009;
  call(HOTLOOP_NETCDF(nc_set_var_chunk_cache), variable.id,
       static_cast<std::size_t>(values * bytes_of(variable.type) + 1), hash_slots, 1.0F);
}

Index NetcdfFile::coordinate_size(const NetcdfVariable& variable) const {
  require(declared_values(variable) <= most_coordinate_values, name_, ": ", variable.name, " has ",
          variable.shape().product(), " values; the limit for a coordinate is ",
          static_cast<Index>(most_coordinate_values));
  return variable.shape().product();
}

std::vector<double> NetcdfFile::read_numbers(const NetcdfVariable& variable) const {
  std::vector<double> values(coordinate_size(variable));
  if (!values.empty()) call(HOTLOOP_NETCDF(nc_get_var_double), variable.id, values.data());
  const auto scale = numbers(variable, "scale_factor");
  const auto offset = numbers(variable, "add_offset");
  const auto fill = numbers(variable, "_FillValue");
  for (double& value : values) {
    if (!fill.empty() && value == fill[0]) value = std::numeric_limits<double>::quiet_NaN();
    value = value * (scale.empty() ? 1 : scale[0]) + (offset.empty() ? 0 : offset[0]);
  }
  return values;
}

std::vector<std::string> NetcdfFile::read_strings(const NetcdfVariable& variable) const {
  const Index size = coordinate_size(variable);
  if (size == 0) return {};
  if (variable.type == NC_STRING) {
    std::vector<char*> pointers(size);
    call(HOTLOOP_NETCDF(nc_get_var_string), variable.id, pointers.data());
    return take_strings(pointers);
  }
  std::string characters(size, '\0');
  call(HOTLOOP_NETCDF(nc_get_var_text), variable.id, characters.data());
  const Index width = variable.dimensions.empty() ? 1 : variable.dimensions.back().length;
  std::vector<std::string> strings;
  for (Index at = 0; at < size; at += width) strings.push_back(without_padding(characters.substr(at, width)));
  return strings;
}

void NetcdfFile::read(const NetcdfVariable& variable, const Box& box, void* values) const {
  call(HOTLOOP_NETCDF(nc_get_vara), variable.id, unsigned_extents(box.start).data(),
       unsigned_extents(box.extents).data(), values);
}

NetcdfVariable NetcdfFile::define(const std::string& name, nc_type type,
                                  std::vector<NetcdfDimension> dimensions, const Shape& chunk) {
  std::vector<int> ids;
  for (const auto& dimension : dimensions) {
    int& id = ids.emplace_back();
    if (attempt(HOTLOOP_NETCDF(nc_inq_dimid), id_, dimension.name.c_str(), &id) != NC_NOERR) {
      call(HOTLOOP_NETCDF(nc_def_dim), dimension.name.c_str(), static_cast<std::size_t>(dimension.length),
           &id);
    }
    std::size_t length = 0;
    call(HOTLOOP_NETCDF(nc_inq_dimlen), id, &length);
    require(static_cast<Index>(length) == dimension.length, name_, " would have two dimensions named ",
            dimension.name);
  }
  NetcdfVariable variable{0, name, type, std::move(dimensions)};
  call(HOTLOOP_NETCDF(nc_def_var), name.c_str(), type, static_cast<int>(ids.size()), ids.data(),
       &variable.id);
  if (!chunk.empty()) {
    call(HOTLOOP_NETCDF(nc_def_var_chunking), variable.id, NC_CHUNKED, unsigned_extents(chunk).data());
    cache_chunks(variable, 0);
  }
  variables_.push_back(variable);
  return variable;
}

void NetcdfFile::set(const NetcdfVariable& variable, const char* attribute, const std::string& text) {
  call(HOTLOOP_NETCDF(nc_put_att_text), variable.id, attribute, text.size(), text.data());
}

void NetcdfFile::set(const NetcdfVariable& variable, const char* attribute, nc_type type,
                     const std::vector<double>& numbers) {
  call(HOTLOOP_NETCDF(nc_put_att_double), variable.id, attribute, type, numbers.size(), numbers.data());
}

void NetcdfFile::write(const NetcdfVariable& variable, const Box& box, const void* values) {
  call(HOTLOOP_NETCDF(nc_put_vara), variable.id, unsigned_extents(box.start).data(),
       unsigned_extents(box.extents).data(), values);
}

void NetcdfFile::write(const NetcdfVariable& variable, const void* values) {
  call(HOTLOOP_NETCDF(nc_put_var), variable.id, values);
}

void NetcdfFile::copy(const NetcdfFile& from, const NetcdfVariable& variable) {
  const NetcdfVariable copied = define(variable.name, variable.type, variable.dimensions);
  int attributes = 0;
  from.call(HOTLOOP_NETCDF(nc_inq_varnatts), variable.id, &attributes);
  for (int number = 0; number < attributes; ++number) {
    NetcdfName name{};
    from.call(HOTLOOP_NETCDF(nc_inq_attname), variable.id, number, name.data());
    from.call(HOTLOOP_NETCDF(nc_copy_att), variable.id, name.data(), id_, copied.id);
  }
  if (variable.type == NC_STRING) {
    write_strings(copied, from.read_strings(variable));
    return;
  }
  std::vector<std::byte> values(from.coordinate_size(variable) * from.bytes_of(variable.type));
  if (values.empty()) return;
  from.call(HOTLOOP_NETCDF(nc_get_var), variable.id, values.data());
  write(copied, values.data());
}

void NetcdfFile::write_strings(const NetcdfVariable& variable, const std::vector<std::string>& strings) {
  std::vector<const char*> pointers;
  pointers.reserve(strings.size());
  for (const auto& string : strings) pointers.push_back(string.c_str());
  write(variable, static_cast<const void*>(pointers.data()));
}

}  // namespace hotloop::io
