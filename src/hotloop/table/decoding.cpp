#include <iconv.h>

#include <algorithm>

#include "hotloop/core/error.hpp"
#include "hotloop/core/text.hpp"
#include "hotloop/table/table.hpp"

#ifdef HOTLOOP_HAS_ZLIB
#include <zlib.h>
#endif

namespace hotloop::io {
namespace {

std::string gunzipped([[maybe_unused]] std::string_view rest, const std::string& name) {
#ifdef HOTLOOP_HAS_ZLIB
  constexpr std::size_t step = std::size_t{1} << 18;
  z_stream stream{};
  int status = inflateInit2(&stream, MAX_WBITS + 16);
  const std::unique_ptr<z_stream, int (*)(z_stream*)> closer(&stream, inflateEnd);
  std::string text;
  // A file may be several streams end to end, as bgzip and `cat` make it.
  while (status == Z_OK || (status == Z_STREAM_END && !rest.empty() && inflateReset(&stream) == Z_OK)) {
    text.resize(text.size() + step);
    stream.next_in = reinterpret_cast<const Bytef*>(rest.data());
    stream.avail_in = std::min(rest.size(), step);
    stream.next_out = reinterpret_cast<Bytef*>(&text[text.size() - step]);
    stream.avail_out = step;
    status = inflate(&stream, Z_NO_FLUSH);
    rest.remove_prefix(reinterpret_cast<const char*>(stream.next_in) - rest.data());
    text.resize(text.size() - stream.avail_out);
  }
  require(status == Z_STREAM_END, name,
          " is a damaged gzip file: ", stream.msg != nullptr ? stream.msg : "it is cut short");
  return text;
#else
  fail(ErrorKind::unsupported, name,
       " is compressed, and this build was made without zlib; pipe it through zcat");
#endif
}

std::string as_utf8(std::string_view bytes, const std::string& encoding, const std::string& name) {
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  require(reinterpret_cast<std::intptr_t>(converter) != -1, "the encoding is ", quoted_text(encoding),
          "; expected one that iconv -l lists");
  const std::unique_ptr<void, int (*)(iconv_t)> closer(converter, iconv_close);
  std::string text(3 * bytes.size(), '\0');  // A byte becomes at most three.
  char* from = const_cast<char*>(bytes.data());
  char* to = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  iconv(converter, &from, &unread, &to, &room);
  require(unread == 0, name, " is not ", encoding, " text from byte ", bytes.size() - unread + 1, " on");
  text.resize(text.size() - room);
  return text;
}

}  // namespace

FileContents read_table_text(InputFile& file, const TableOptions& options) {
  FileContents contents = file.contents(INT64_MAX, max_table_line_bytes);
  if (contents.text().starts_with("\x1F\x8B"))
    contents = FileContents(gunzipped(contents.text(), file.name()));
  const std::string_view bytes = contents.text();
  const bool has_mark = bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
  const std::string chosen = options.encoding.empty() && has_mark ? "UTF-16" : options.encoding;
  return chosen.empty() ? contents : FileContents(as_utf8(bytes, chosen, file.name()));
}

}  // namespace hotloop::io
