# Obtains Debian packages into the cache folder, without root and without changing the system.

if(DEFINED ENV{HOTLOOP_DEPENDENCY_DIR})
  set(default_cache $ENV{HOTLOOP_DEPENDENCY_DIR})
elseif(DEFINED ENV{XDG_CACHE_HOME})
  set(default_cache $ENV{XDG_CACHE_HOME}/hotloop-dependencies)
else()
  set(default_cache $ENV{HOME}/.cache/hotloop-dependencies)
endif()
set(HOTLOOP_DEPENDENCY_DIR ${default_cache} CACHE PATH "Downloaded and built dependencies, shared between builds")

# Runs a command and stops with its output if it fails.
function(hotloop_run)
  execute_process(COMMAND ${ARGN} RESULT_VARIABLE status OUTPUT_VARIABLE log ERROR_VARIABLE log)
  if(NOT status EQUAL 0)
    list(JOIN ARGN " " command)
    message(FATAL_ERROR "${command}\n${log}")
  endif()
endfunction()

# Runs `apt-get ARGN` in an emptied `folder`, with private copies of the system's source lists.
# apt checks each file's SHA-256 against the signed index. The caller looks for the file that it wanted.
function(hotloop_apt_get folder)
  file(REMOVE_RECURSE ${folder})
  file(MAKE_DIRECTORY ${folder}/parts ${folder}/lists/partial ${folder}/cache/archives/partial)
  file(GLOB source_lists /etc/apt/sources.list /etc/apt/sources.list.d/*.list /etc/apt/sources.list.d/*.sources)
  foreach(source_list IN LISTS source_lists)
    file(READ ${source_list} text)
    string(REGEX REPLACE "\ndeb ([^\n]*)" "\ndeb \\1\ndeb-src \\1" text "\n${text}")
    string(REPLACE "Types: deb\n" "Types: deb deb-src\n" text "${text}")
    cmake_path(GET source_list FILENAME name)
    file(WRITE ${folder}/parts/${name} "${text}")
  endforeach()
  set(apt apt-get -qq -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts=${folder}/parts
          -o Dir::State::Lists=${folder}/lists -o Dir::Cache=${folder}/cache)
  # Unrelated repositories often have no sources, so a complaint from the update means little.
  execute_process(COMMAND ${apt} update OUTPUT_QUIET ERROR_QUIET)
  execute_process(COMMAND ${apt} ${ARGN} WORKING_DIRECTORY ${folder} OUTPUT_QUIET ERROR_VARIABLE log)
  set(HOTLOOP_APT_LOG "${log}" PARENT_SCOPE)
endfunction()

# Defines `target` for a header-only library: an installed one, or else its Debian package unpacked in the cache.
function(hotloop_find_headers target header debian_package)
  set(unpacked ${HOTLOOP_DEPENDENCY_DIR}/${debian_package})
  string(MAKE_C_IDENTIFIER ${target}_INCLUDE_DIR variable)
  find_path(${variable} ${header} PATHS ${unpacked}/usr/include NO_CMAKE_FIND_ROOT_PATH)
  if(NOT ${variable})
    file(LOCK ${HOTLOOP_DEPENDENCY_DIR} DIRECTORY GUARD FUNCTION)
    hotloop_apt_get(${HOTLOOP_DEPENDENCY_DIR}/download download ${debian_package})
    file(GLOB archive ${HOTLOOP_DEPENDENCY_DIR}/download/*.deb)
    if(NOT archive)
      message(FATAL_ERROR "${header} was not found. Install it (Debian: ${debian_package}) or add its prefix to "
                          "CMAKE_PREFIX_PATH.\n${HOTLOOP_APT_LOG}")
    endif()
    hotloop_run(dpkg-deb --extract ${archive} ${unpacked})
    file(REMOVE_RECURSE ${HOTLOOP_DEPENDENCY_DIR}/download)
    find_path(${variable} ${header} PATHS ${unpacked}/usr/include NO_CMAKE_FIND_ROOT_PATH REQUIRED)
  endif()
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE ${${variable}})
endfunction()
