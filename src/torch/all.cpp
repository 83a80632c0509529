// All of stoker::torch but its CUDA kernel. LibTorch's headers take far longer to parse than these
// files do, and a project without CMake has only this one to compile.

// NOLINTBEGIN(bugprone-suspicious-include)
#include "gpu_event.cpp"
#include "normalizer.cpp"
#include "pack_examples.cpp"
#include "pixel_scale.cpp"
#include "step_timer.cpp"
#include "tensors.cpp"
#include "torch_batch.cpp"
#include "torch_dataset.cpp"
#include "torch_loader.cpp"
#include "uploader.cpp"
// NOLINTEND(bugprone-suspicious-include)
