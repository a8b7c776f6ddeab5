hotloop_add_module(io
  SOURCES array_file.cpp blocks.cpp json.cpp model_file.cpp model_format.cpp networks.cpp npy.cpp
          npy_header.cpp ratings_file.cpp section_file.cpp slope_results.cpp
  LINK nlohmann_json::nlohmann_json)
hotloop_add_module(io_evolution SOURCES checkpoint.cpp checkpoint_format.cpp neat_config.cpp
  LINK nlohmann_json::nlohmann_json)
