# One library for each folder. A folder's *_main.cpp files are programs, and are not part of it.
function(add_folder name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "(_main|/name_pattern)\\.cpp$")
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC .)
  target_link_libraries(${name} PUBLIC ${ARGN} warnings sanitizers)
endfunction()

add_folder(base fmt::fmt Boost::headers Iconv::Iconv LibArchive::LibArchive)
add_folder(model base nlohmann_json::nlohmann_json re2::re2)
target_sources(model PRIVATE gpu/protocol.cpp)
# The injected library has this too, and it is slow to compile.
add_library(name-pattern OBJECT model/name_pattern.cpp)
target_include_directories(name-pattern PRIVATE .)
target_link_libraries(name-pattern PRIVATE Boost::headers warnings sanitizers)
target_sources(model PRIVATE $<TARGET_OBJECTS:name-pattern>)
add_folder(process base Boost::filesystem Threads::Threads)
add_folder(rules model tomlplusplus::tomlplusplus re2::re2)
add_folder(search model)
add_folder(tables model re2::re2)
add_folder(command_line model)
add_folder(environment process model)
add_folder(profilers command_line environment rules tables)
add_folder(report profilers)
add_folder(store report)
add_folder(probing profilers search store)
add_folder(collect probing)
add_folder(diagnose collect)
add_folder(scripts diagnose)
add_folder(triage diagnose)
add_folder(listing diagnose)
add_folder(lint listing)
add_folder(cli scripts triage lint Boost::program_options)

file(RELATIVE_PATH bin_to_helpers "/${CMAKE_INSTALL_BINDIR}" "/${HELPER_DIR}")
file(RELATIVE_PATH bin_to_data "/${CMAKE_INSTALL_BINDIR}" "/${DATA_DIR}")
set_source_files_properties(base/installation.cpp PROPERTIES COMPILE_DEFINITIONS
  "METRIC_BISECT_VERSION=\"${PROJECT_VERSION}\";METRIC_BISECT_BIN_TO_HELPERS=\"${bin_to_helpers}\";METRIC_BISECT_BIN_TO_DATA=\"${bin_to_data}\"")
# A wheel runs on other machines, where the builder's folders mean nothing.
set_source_files_properties(environment/toolkit.cpp PROPERTIES COMPILE_DEFINITIONS
  "METRIC_BISECT_BUILD_CUPTI=\"$<$<NOT:$<BOOL:${SKBUILD}>>:${BUILD_CUPTI_ROOT}>\"")

# The HTML page's template, style and script are compiled in.
foreach(asset html css js)
  file(READ report/page.${asset} PAGE_${asset})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/page.${asset})
endforeach()
configure_file(report/page_assets.h.in generated/page_assets.h @ONLY)
target_include_directories(report SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")

# So are the lines that try a framework's own profiler.
file(READ profilers/frameworks/framework_control.py FRAMEWORK_CONTROL)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS profilers/frameworks/framework_control.py)
configure_file(profilers/frameworks/framework_control.h.in generated/framework_control.h @ONLY)
target_include_directories(profilers SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")

add_executable(metric-bisect-guard process/guard_main.cpp)
target_include_directories(metric-bisect-guard PRIVATE .)
target_link_libraries(metric-bisect-guard PRIVATE warnings)
# It has no sanitizers, so it cannot read a header that was precompiled with them.
set_target_properties(metric-bisect-guard PROPERTIES COMPILE_OPTIONS "")

add_executable(metric-bisect cli/cli_main.cpp)
target_link_libraries(metric-bisect PRIVATE cli)
add_dependencies(metric-bisect metric-bisect-guard)

if(HAVE_CORE)
  add_subdirectory(gpu)
  add_dependencies(metric-bisect metric-bisect-worker metric-bisect-inject)
endif()
