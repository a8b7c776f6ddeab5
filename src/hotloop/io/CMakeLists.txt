hotloop_add_module(io
  SOURCES array_file.cpp blocks.cpp box.cpp csv_writer.cpp date.cpp input_file.cpp json.cpp
          json_writer.cpp model_file.cpp model_format.cpp
          networks.cpp npy.cpp npy_header.cpp output_file.cpp ratings_file.cpp section_file.cpp
          section_picture.cpp slope_results.cpp study_pictures.cpp svg.cpp svg_charts.cpp table.cpp
          text.cpp detail/column_readers.cpp detail/decimals.cpp detail/label_reader.cpp detail/numbers.cpp detail/plain_rows.cpp
          detail/records.cpp detail/table_body.cpp detail/table_doubts.cpp detail/table_layout.cpp detail/table_sample.cpp
  LINK FastFloat::fast_float nlohmann_json::nlohmann_json)
# GCC 12 sees overlapping copies in "literal" + std::string (its bug 105329).
target_compile_options(io_sources PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)

hotloop_add_module(io_dates SOURCES calendar.cpp seasons.cpp temperature_names.cpp)
add_subdirectory(weather)
