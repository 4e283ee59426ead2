# A project of its own, as yours would be: cmake -S examples -B out -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.22)
project(anyrank_examples LANGUAGES C)

if(NOT TARGET anyrank::anyrank)
  find_package(anyrank 0.3 REQUIRED)
endif()

foreach(example cluster_rows reuse_plan run_job two_groups)
  add_executable(${example} ${example}.c)
  target_link_libraries(${example} PRIVATE anyrank::anyrank m)
endforeach()
