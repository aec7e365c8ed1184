add_executable(planted-bench planted_bench.cpp baselines.cpp)
target_link_libraries(planted-bench PRIVATE planted)
