#include "training/options.h"

int main(int argc, char** argv) { return example::run(example::Kind::Detector, argc, argv); }
