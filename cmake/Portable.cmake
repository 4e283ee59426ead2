# What differs in the self-contained wheel, which above all links no MPI (mpi/binding.h).
if(NOT ANYRANK_PORTABLE)
  target_sources(anyrank PRIVATE mpi/binding/calls.c mpi/binding/linked.c src/runtime/communicator.c)
  target_link_libraries(anyrank PUBLIC MPI::MPI_C)
  return()
endif()

target_sources(anyrank PRIVATE mpi/binding/loaded.c cmake/static_libraries.c)
target_link_options(anyrank PRIVATE LINKER:--wrap=stdout,--wrap=stderr,--as-needed)
target_compile_definitions(conventions INTERFACE ANYRANK_WITHOUT_MPI)

# A binding needs only its family's headers.
set(openmpi_headers ${MPI_C_INCLUDE_DIRS})
set(mpich_headers "" CACHE PATH "The folder of MPICH's mpi.h")
foreach(family openmpi mpich)
  add_library(anyrank_${family} MODULE mpi/binding/calls.c)
  target_include_directories(anyrank_${family} SYSTEM PRIVATE ${${family}_headers})
  target_link_libraries(anyrank_${family} PRIVATE internals)
  install(TARGETS anyrank_${family} DESTINATION anyrank)
endforeach()
