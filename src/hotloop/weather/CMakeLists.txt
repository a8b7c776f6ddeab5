# The Python package needs these too, so they are part of libhotloop.
hotloop_add_module(weather_rules SOURCES calendar.cpp cf.cpp encoding.cpp seasons.cpp temperature_names.cpp timeline.cpp
                   KERNELS daily.cpp)

set(sources crop_job.cpp crop_outputs.cpp crop_summary.cpp crop_svg.cpp derived_weather.cpp season_days.cpp services.cpp
            station_columns.cpp station_files.cpp station_rows.cpp station_table.cpp block_shape.cpp weather.cpp)
if(HOTLOOP_HAS_NETCDF)
  hotloop_add_component(weather SOURCES ${sources} crop_netcdf.cpp netcdf.cpp netcdf_library.cpp netcdf_weather.cpp
                        periods.cpp
                        LINK ${CMAKE_DL_LIBS} DEFINE HOTLOOP_NETCDF_LIBRARY="${HOTLOOP_NETCDF_LIBRARY}")
  target_include_directories(hotloop_weather SYSTEM PUBLIC $<BUILD_INTERFACE:${NetCDF_INCLUDE_DIR}>)
else()
  hotloop_add_component(weather SOURCES ${sources})
endif()
target_link_libraries(hotloop_weather PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
