cmake_minimum_required(VERSION 3.22)
project(train LANGUAGES CXX)

find_package(stoker 0.3 REQUIRED COMPONENTS torch)
add_executable(train train.cpp)
target_link_libraries(train PRIVATE stoker::torch)
