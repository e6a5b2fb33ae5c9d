pkg_check_modules(PROTO_DEPS REQUIRED IMPORTED_TARGET msgpack jansson libsodium libxxhash)
facet_add_library(facet_proto PkgConfig::PROTO_DEPS m)
target_include_directories(facet_proto PUBLIC ${PROJECT_SOURCE_DIR} include
                                              ${PROJECT_SOURCE_DIR}/plugins/sdk/include)
