add_executable(planted-bench planted_bench.cpp baselines.cpp)
target_link_libraries(planted-bench PRIVATE planted)
add_executable(heuristics-bench heuristics_bench.cpp)
target_link_libraries(heuristics-bench PRIVATE planted)
