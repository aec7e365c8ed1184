find_package(Threads REQUIRED)
find_package(Boost 1.74 CONFIG COMPONENTS program_options filesystem)
if(NOT Boost_FOUND)
  message(FATAL_ERROR "Boost was not found. scripts/build installs the libraries that the build needs, and "
                      "scripts/build-wheel builds a wheel without root.")
endif()
find_package(fmt 8 REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(Iconv REQUIRED)
find_package(LibArchive 3.3 REQUIRED)
find_package(PkgConfig REQUIRED)

# Older RE2 packages have only a pkg-config file.
find_package(re2 QUIET CONFIG)
if(NOT TARGET re2::re2)
  pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET GLOBAL re2)
  add_library(re2::re2 ALIAS PkgConfig::RE2)
endif()

# The core opens CUPTI and the driver at run time, so it needs headers alone, and no nvcc.
if(METRIC_BISECT_CUDA)
  find_program(NVCC_PROGRAM nvcc)
  set(nvcc_root "")
  if(NVCC_PROGRAM)
    get_filename_component(nvcc_root "${NVCC_PROGRAM}/../.." ABSOLUTE)
  endif()
  set(roots ${CUDAToolkit_ROOT} $ENV{CUDAToolkit_ROOT} ${CMAKE_PREFIX_PATH} $ENV{CUDA_HOME} $ENV{CUDA_PATH}
            $ENV{CONDA_PREFIX} ${nvcc_root} /usr/local/cuda /opt/cuda /usr)
  set(folders . extras/CUPTI targets/${CMAKE_SYSTEM_PROCESSOR}-linux targets/sbsa-linux)
  list(TRANSFORM folders APPEND /include OUTPUT_VARIABLE include_folders)
  find_path(CUPTI_INCLUDE_DIR cupti_range_profiler.h HINTS ${roots} PATH_SUFFIXES ${include_folders} NO_DEFAULT_PATH)
  find_path(CUDA_INCLUDE_DIR cuda.h HINTS ${CUPTI_INCLUDE_DIR} ${roots} PATH_SUFFIXES ${include_folders}
            NO_DEFAULT_PATH)
  find_path(NVTX_INCLUDE_DIR nvtx3/nvToolsExt.h HINTS ${CUPTI_INCLUDE_DIR} ${roots} PATH_SUFFIXES ${include_folders}
            NO_DEFAULT_PATH)
endif()

set(HAVE_CORE OFF)
set(BUILD_CUPTI_ROOT "")
if(METRIC_BISECT_CUDA AND CUPTI_INCLUDE_DIR AND CUDA_INCLUDE_DIR AND NVTX_INCLUDE_DIR)
  set(HAVE_CORE ON)
  # The static one, so that the injected library adds no libzstd to the user's program.
  find_library(ZSTD_LIBRARY NAMES libzstd.a zstd REQUIRED)
  find_path(ZSTD_INCLUDE_DIR zstd.h REQUIRED)
  get_filename_component(BUILD_CUPTI_ROOT "${CUPTI_INCLUDE_DIR}/.." ABSOLUTE)
  message(STATUS "Building the profiler core with the CUPTI in ${BUILD_CUPTI_ROOT}")
elseif(SKBUILD AND METRIC_BISECT_CUDA)
  # pip hides a successful build's messages, so nobody would learn that the core was left out.
  message(FATAL_ERROR "The headers of CUPTI and NVTX, from CUDA 12.6 Update 2 or later, were not found. Set CUDA_HOME, or "
                      "run scripts/build-wheel, which gets them from conda-forge. For the parts that need no CUDA, give pip "
                      "-C cmake.define.METRIC_BISECT_CUDA=OFF.")
else()
  message(STATUS "Building without the profiler core: it needs CUPTI and NVTX from CUDA 12.6 Update 2 or later")
endif()
