# netcdf-c is opened at run time, so only its header and its path are needed. Its own package file is absent
# from builds by autotools, and elsewhere asks for HDF5's development files.
find_path(NetCDF_INCLUDE_DIR netcdf.h)
find_library(NetCDF_LIBRARY netcdf)
include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(NetCDF REQUIRED_VARS NetCDF_LIBRARY NetCDF_INCLUDE_DIR)
if(NetCDF_FOUND AND NOT HOTLOOP_NETCDF_LIBRARY)
  file(REAL_PATH ${NetCDF_LIBRARY} HOTLOOP_NETCDF_LIBRARY)
endif()
