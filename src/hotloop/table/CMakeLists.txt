hotloop_add_module(table
  SOURCES csv_writer.cpp date.cpp table.cpp detail/ambiguities.cpp detail/column_readers.cpp detail/decimals.cpp
          detail/label_reader.cpp detail/numbers.cpp detail/plain_rows.cpp detail/records.cpp detail/table_body.cpp
          detail/table_layout.cpp detail/table_sample.cpp
  LINK FastFloat::fast_float)
