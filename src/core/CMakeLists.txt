add_library(core STATIC devices.cpp host.cpp libraries.cpp pm_sampler.cpp range_profiler.cpp
                        ../model/worker_messages.cpp)
target_include_directories(core PUBLIC ..)
target_include_directories(core SYSTEM PUBLIC "${CUPTI_INCLUDE_DIR}" "${CUDA_INCLUDE_DIR}")
target_link_libraries(core PUBLIC nlohmann_json::nlohmann_json Boost::headers Threads::Threads ${CMAKE_DL_LIBS}
                                  warnings)
# The injected library must export its entry point alone, so that none of it stands in for the program's own.
target_compile_options(core PUBLIC -fvisibility=hidden -fvisibility-inlines-hidden)

add_executable(metric-bisect-worker worker_main.cpp builtin_kernel.cpp)
target_link_libraries(metric-bisect-worker PRIVATE core)

add_library(metric-bisect-inject MODULE injection.cpp kernel_trace.cpp launch_calls.cpp launch_profiler.cpp)
target_link_libraries(metric-bisect-inject PRIVATE core re2::re2)
target_link_options(metric-bisect-inject PRIVATE LINKER:--exclude-libs,ALL)
