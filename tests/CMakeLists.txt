find_package(doctest REQUIRED)
find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)

add_library(planted STATIC support/planted.cpp)
target_include_directories(planted PUBLIC .)
target_link_libraries(planted PUBLIC diagnosis)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit-tests ${unit_sources})
target_link_libraries(unit-tests PRIVATE planted report doctest::doctest)
add_dependencies(unit-tests metric-bisect-guard)
add_test(NAME unit COMMAND unit-tests)
