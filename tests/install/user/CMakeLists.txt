# A user's project. It takes Trefoil from the git URL in TREFOIL_GIT or else as it is installed.
cmake_minimum_required(VERSION 3.22)
project(user C)

if(TREFOIL_GIT)
  include(FetchContent)
  FetchContent_Declare(trefoil GIT_REPOSITORY ${TREFOIL_GIT} GIT_TAG main)
  FetchContent_MakeAvailable(trefoil)
else()
  find_package(trefoil 0.1 REQUIRED)
endif()

add_executable(user user.c)
target_link_libraries(user PRIVATE trefoil::trefoil)
