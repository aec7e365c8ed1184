file(GLOB cupti_sources CONFIGURE_DEPENDS cupti/*.cpp)
add_library(core STATIC ${cupti_sources} protocol.cpp)
target_include_directories(core PUBLIC ..)
target_include_directories(core SYSTEM PUBLIC "${CUPTI_INCLUDE_DIR}" "${CUDA_INCLUDE_DIR}" "${NVTX_INCLUDE_DIR}")
target_link_libraries(core PUBLIC nlohmann_json::nlohmann_json Boost::headers PkgConfig::ZSTD Threads::Threads
                                  ${CMAKE_DL_LIBS} warnings sanitizers)
# The injected library must export its entry points alone, so that none of it stands in for the program's own.
target_compile_options(core PUBLIC -fvisibility=hidden -fvisibility-inlines-hidden)

add_executable(metric-bisect-worker worker/worker_main.cpp worker/builtin_kernel.cpp)
target_link_libraries(metric-bisect-worker PRIVATE core)

file(GLOB_RECURSE inject_sources CONFIGURE_DEPENDS inject/*.cpp)
add_library(metric-bisect-inject MODULE ${inject_sources} ../model/launch_chooser.cpp ../model/nvtx_filter.cpp)
target_link_libraries(metric-bisect-inject PRIVATE core re2::re2)
# Its thread and its handlers outlive any dlclose.
target_link_options(metric-bisect-inject PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
