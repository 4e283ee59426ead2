include(CMakeFindDependencyMacro)
enable_language(C)
find_dependency(MPI COMPONENTS C)
include(${CMAKE_CURRENT_LIST_DIR}/anyrank-targets.cmake)
