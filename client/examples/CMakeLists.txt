# Builds the C example against an installed Facet: cmake -B build -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 4.4)
project(FacetExample C)
find_package(Facet 0.1 REQUIRED)
add_executable(render render.c)
target_link_libraries(render PRIVATE Facet::facet)
