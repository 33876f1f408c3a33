# Every part is a folder that compiles as one unit: parsing the standard headers once a folder, not once a
# file, is what keeps the build and clang-tidy within CI's time. File-local names must differ within a folder.
function(laggard_configure target)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# laggard_library(NAME [DEPENDENCY...]): the static library laggard_NAME, from this folder's sources.
function(laggard_library name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_library(laggard_${name} STATIC ${sources})
  laggard_configure(laggard_${name})
  target_link_libraries(laggard_${name} PUBLIC ${ARGN})
endfunction()

# laggard_test(NAME [DEPENDENCY...]): one GoogleTest program, from this folder's *_test.cpp.
function(laggard_test name)
  file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
  add_executable(${name}_test ${sources})
  laggard_configure(${name}_test)
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_options(${name}_test PRIVATE -O0)
  target_compile_definitions(${name}_test PRIVATE LAGGARD_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(${name}_test PRIVATE ${ARGN} GTest::gtest_main ${RAPIDCHECK_LIBRARY})
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_test(NAME ${name} COMMAND ${name}_test)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1" TIMEOUT 300)
endfunction()

# Adds each folder directly under `parent` that has a CMakeLists.txt. PARTS names a variable for their libraries.
function(laggard_add_subdirectories parent)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" PARTS "")
  file(GLOB lists CONFIGURE_DEPENDS ${parent}/*/CMakeLists.txt)
  foreach(list ${lists})
    get_filename_component(folder ${list} DIRECTORY)
    add_subdirectory(${folder})
    get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
    list(APPEND parts ${targets})
  endforeach()
  if(arg_PARTS)
    set(${arg_PARTS} ${parts} PARENT_SCOPE)
  endif()
endfunction()
