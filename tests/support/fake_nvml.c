/* Stands in for NVIDIA's management library, with one GPU. */
#include <stdio.h>

/* NOLINTBEGIN(readability-identifier-naming) */
int nvmlInit_v2(void) { return 0; }
int nvmlShutdown(void) { return 0; }
int nvmlDeviceGetCount_v2(unsigned* count) { return *count = 1, 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, void** device) {
  return *device = (void*)device, (int)index;
}
int nvmlDeviceGetName(void* device, char* name, unsigned size) {
  return snprintf(name, size, "Model <GPU>") < 0 || !device;
}
int nvmlDeviceGetMemoryInfo(void* device, unsigned long long* total_free_used) {
  total_free_used[0] = 800;
  total_free_used[2] = 300;
  return !device;
}
int nvmlDeviceGetUtilizationRates(void* device, unsigned* busy) { return *busy = 37, !device; }
/* NOLINTEND(readability-identifier-naming) */
