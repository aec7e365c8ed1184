# The injected library has this too, and it is slow to compile.
add_library(name-pattern OBJECT model/name_pattern.cpp)
target_include_directories(name-pattern PRIVATE .)
target_link_libraries(name-pattern PRIVATE Boost::headers warnings sanitizers)

# Everything but src/gpu and the *_main.cpp files, which are programs. scripts/check-layers keeps the folders apart.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.cpp)
list(FILTER sources EXCLUDE REGEX "^gpu/|(_main|/name_pattern)\\.cpp$")
list(APPEND sources gpu/protocol.cpp)
add_library(product STATIC ${sources} $<TARGET_OBJECTS:name-pattern>)
target_include_directories(product PUBLIC .)
target_include_directories(product SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")
target_link_libraries(product PUBLIC fmt::fmt Boost::headers Boost::filesystem Boost::program_options Iconv::Iconv
                      LibArchive::LibArchive nlohmann_json::nlohmann_json re2::re2 tomlplusplus::tomlplusplus
                      Threads::Threads warnings sanitizers)

if(NOT METRIC_BISECT_ONE_UNIT)
  set_target_properties(product PROPERTIES UNITY_BUILD_MODE GROUP)
  foreach(source ${sources})
    string(REGEX MATCH "^[a-z_]+" folder ${source})
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
  endforeach()
  set_source_files_properties(gpu/protocol.cpp PROPERTIES UNITY_GROUP model)
endif()

file(RELATIVE_PATH bin_to_helpers "/${CMAKE_INSTALL_BINDIR}" "/${HELPER_DIR}")
file(RELATIVE_PATH bin_to_data "/${CMAKE_INSTALL_BINDIR}" "/${DATA_DIR}")
# A wheel runs on other machines, where the builder's CUPTI means nothing.
target_compile_definitions(product PRIVATE "METRIC_BISECT_VERSION=\"${PROJECT_VERSION}\""
  "METRIC_BISECT_BIN_TO_HELPERS=\"${bin_to_helpers}\"" "METRIC_BISECT_BIN_TO_DATA=\"${bin_to_data}\""
  "METRIC_BISECT_BUILD_CUPTI=\"$<$<NOT:$<BOOL:${SKBUILD}>>:${BUILD_CUPTI_ROOT}>\"")

# The HTML page's template, style and script are compiled in.
foreach(asset html css js)
  file(READ report/page.${asset} PAGE_${asset})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/page.${asset})
endforeach()
configure_file(report/page_assets.h.in generated/page_assets.h @ONLY)

# So are the lines that try a framework's own profiler.
file(READ profilers/frameworks/framework_control.py FRAMEWORK_CONTROL)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS profilers/frameworks/framework_control.py)
configure_file(profilers/frameworks/framework_control.h.in generated/framework_control.h @ONLY)

add_executable(metric-bisect-guard process/guard_main.cpp)
target_include_directories(metric-bisect-guard PRIVATE .)
target_link_libraries(metric-bisect-guard PRIVATE warnings)
# It has no sanitizers, so it cannot read a header that was precompiled with them.
set_target_properties(metric-bisect-guard PROPERTIES COMPILE_OPTIONS "")

add_executable(metric-bisect cli/cli_main.cpp)
target_link_libraries(metric-bisect PRIVATE product)
add_dependencies(metric-bisect metric-bisect-guard)

if(HAVE_CORE)
  add_subdirectory(gpu)
  add_dependencies(metric-bisect metric-bisect-worker metric-bisect-inject)
endif()
