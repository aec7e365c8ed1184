# CPack runs this before it packs. The .deb depends on Debian's libraries instead.
if(NOT CPACK_GENERATOR STREQUAL "TGZ")
  return()
endif()
execute_process(COMMAND ldd "${CPACK_BUNDLE_PROGRAM}" OUTPUT_VARIABLE needed COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "=> [^\n]*/lib(boost_|fmt|re2|tomlplusplus|absl_|icu|iconv|zstd)[^ \n]*" libraries "${needed}")
list(TRANSFORM libraries REPLACE "^=> " "")
file(COPY ${libraries} DESTINATION "${CPACK_TEMPORARY_DIRECTORY}/${CPACK_BUNDLE_FOLDER}" FOLLOW_SYMLINK_CHAIN)
