#include "programs.h"

int main(int argc, char** argv) { return stoker::cli::STOKER_PROGRAM(argc, argv); }
