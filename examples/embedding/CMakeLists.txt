# cmake --install build --prefix PREFIX
# cmake -S examples/embedding -B OUT -DCMAKE_PREFIX_PATH=PREFIX && cmake --build OUT && OUT/embedding
cmake_minimum_required(VERSION 3.25)
project(embedding LANGUAGES CXX)

find_package(cloche REQUIRED)

add_executable(embedding main.cc)
target_link_libraries(embedding PRIVATE cloche::cloche)
target_compile_definitions(embedding PRIVATE CLOCHE_RUNTIME_DIR="${cloche_RUNTIME_DIR}")
