cmake_minimum_required(VERSION 3.22)
project(metric-bisect VERSION 4.0.0 LANGUAGES CXX
        DESCRIPTION "Finds why an NVIDIA profiler fails, and how to get the data anyway")

option(METRIC_BISECT_CUDA "Build the profiler core if CUPTI is found" ON)
option(METRIC_BISECT_TESTS "Build the tests and benchmarks" ON)
option(METRIC_BISECT_WERROR "Treat warnings as errors" OFF)
set(METRIC_BISECT_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Each folder is compiled as one unit, which reads the libraries' headers once and takes a quarter of the time.
# So private names must differ between files.
option(CMAKE_UNITY_BUILD "Compile each folder as one unit" ON)
option(METRIC_BISECT_ONE_UNIT "Compile the program's folders as one unit: less work in all, but on one processor" OFF)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# The program finds its helpers and rules beside itself.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/rules" "${PROJECT_BINARY_DIR}/stock-rules" SYMBOLIC)

configure_file(packaging/no-sudo no-sudo/sudo COPYONLY)

include(GNUInstallDirs)
set(HELPER_DIR "${CMAKE_INSTALL_LIBEXECDIR}/metric-bisect")
set(DATA_DIR "${CMAKE_INSTALL_DATADIR}/metric-bisect")

include(cmake/Dependencies.cmake)
include(cmake/Warnings.cmake)
add_subdirectory(src)
if(METRIC_BISECT_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
include(cmake/Package.cmake)
