# The Python package. It loads its C through ctypes, so building it needs no Python.
set(package ${PROJECT_SOURCE_DIR}/src/python/anyrank)
configure_file(${package}/plot.py anyrank-plot COPYONLY)
configure_file(${package}/importer.py anyrank-import COPYONLY)

add_library(anyrank_bridge MODULE src/python/bridge.c)
target_include_directories(anyrank_bridge PRIVATE src/cli)
target_link_libraries(anyrank_bridge PRIVATE verbs)
target_link_options(anyrank_bridge PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)

if(SKBUILD)
  # A wheel holds no links, so the library has just one name. It lies beside the command.
  set_target_properties(anyrank PROPERTIES OUTPUT_NAME anyrank_core)
  set_property(TARGET anyrank PROPERTY VERSION)
  set_property(TARGET anyrank PROPERTY SOVERSION)
  set_target_properties(anyrank command anyrank_bridge PROPERTIES INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS anyrank command anyrank_bridge DESTINATION anyrank)
else()
  # With the build's folder "python" on PYTHONPATH, the package works without being installed.
  set(linked ${PROJECT_BINARY_DIR}/python/anyrank)
  set_target_properties(anyrank_bridge PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${linked})
  file(MAKE_DIRECTORY ${linked})
  file(GLOB modules CONFIGURE_DEPENDS ${package}/*.py)
  foreach(file IN LISTS modules ITEMS ${PROJECT_BINARY_DIR}/anyrank)
    cmake_path(GET file FILENAME name)
    file(CREATE_LINK ${file} ${linked}/${name} SYMBOLIC)
  endforeach()
endif()
