hotloop_add_module(table
  SOURCES csv_writer.cpp date.cpp decoding.cpp table.cpp detail/ambiguities.cpp detail/column_readers.cpp
          detail/decimals.cpp detail/label_reader.cpp detail/numbers.cpp detail/plain_rows.cpp detail/records.cpp
          detail/table_body.cpp detail/table_layout.cpp detail/table_sample.cpp detail/totals.cpp
  LINK FastFloat::fast_float)
if(HOTLOOP_HAS_ZLIB)
  target_compile_definitions(table_sources PRIVATE HOTLOOP_HAS_ZLIB ZLIB_CONST)
  target_link_libraries(table_sources PRIVATE ZLIB::ZLIB)
  target_link_libraries(hotloop_library PRIVATE $<BUILD_INTERFACE:ZLIB::ZLIB>)
endif()
