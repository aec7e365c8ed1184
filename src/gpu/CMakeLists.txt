file(GLOB cupti_sources CONFIGURE_DEPENDS cupti/*.cpp)
add_library(gpu-cupti STATIC ${cupti_sources} protocol.cpp)
target_include_directories(gpu-cupti PUBLIC ..)
target_include_directories(gpu-cupti SYSTEM PUBLIC "${CUPTI_INCLUDE_DIR}" "${CUDA_INCLUDE_DIR}" "${NVTX_INCLUDE_DIR}"
                           "${ZSTD_INCLUDE_DIR}")
target_link_libraries(gpu-cupti PUBLIC nlohmann_json::nlohmann_json Boost::headers "${ZSTD_LIBRARY}" Threads::Threads
                                       ${CMAKE_DL_LIBS} warnings sanitizers)

file(GLOB worker_sources CONFIGURE_DEPENDS worker/*.cpp)
add_executable(metric-bisect-worker ${worker_sources})
target_link_libraries(metric-bisect-worker PRIVATE gpu-cupti)

file(GLOB_RECURSE inject_sources CONFIGURE_DEPENDS inject/*.cpp)
add_library(gpu-inject OBJECT ${inject_sources} ../model/launch_chooser.cpp ../model/nvtx_filter.cpp)
target_link_libraries(gpu-inject PUBLIC gpu-cupti)

# The injected library brings its own C++ runtime and exports its entry points alone. So none of its code stands in
# for the program's, and none of the program's for its own. Its thread outlives any dlclose.
add_library(metric-bisect-inject MODULE $<TARGET_OBJECTS:name-pattern>)
target_link_libraries(metric-bisect-inject PRIVATE gpu-inject)
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/inject/exports.map")
set_target_properties(metric-bisect-inject PROPERTIES LINK_DEPENDS "${exports}")
target_link_options(metric-bisect-inject PRIVATE "LINKER:--version-script,${exports}" LINKER:-z,nodelete)
if(NOT METRIC_BISECT_SANITIZE)
  target_link_options(metric-bisect-inject PRIVATE -static-libstdc++ -static-libgcc)
endif()
