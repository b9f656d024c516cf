find_program(TREFOIL_PROTOC_C protoc-c REQUIRED)

# Generated while configuring, so that linters find the header before anything is built.
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS onnx.proto)
if(${CMAKE_CURRENT_SOURCE_DIR}/onnx.proto IS_NEWER_THAN ${generated}/onnx.pb-c.c)
  execute_process(COMMAND ${TREFOIL_PROTOC_C} --c_out=${generated} onnx.proto
                  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} COMMAND_ERROR_IS_FATAL ANY)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c operators/*.c trees/*.c)
target_sources(trefoil_internal PRIVATE ${sources} ${generated}/onnx.pb-c.c)
target_include_directories(trefoil_internal SYSTEM PUBLIC ${generated})
