// A stand-in for libnvidia-ml.so.1, with two V100s. The file STATE has "PERCENT MEGABYTES" for
// each.
#include <stdio.h>
#include <stdlib.h>

#ifndef STATE
#define STATE "state"
#endif

static const unsigned kGpus[] = {0, 1};

static unsigned figure(const unsigned* gpu, unsigned column) {
  char line[100] = "";
  FILE* state = fopen(STATE, "re");
  if (state == NULL) return 0;
  (void)fread(line, 1, sizeof line - 1, state);
  (void)fclose(state);
  char* rest = line;
  unsigned long number = 0;
  for (unsigned i = 0; i <= 2 * *gpu + column; ++i) number = strtoul(rest, &rest, 10);
  return (unsigned)number;
}

int nvmlInit_v2(void) { return 0; }

int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = 2;
  return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, const unsigned** gpu) {
  *gpu = &kGpus[index];
  return 0;
}

int nvmlDeviceGetName(const unsigned* gpu, char* name, unsigned length) {
  return gpu == NULL || snprintf(name, length, "Tesla V100") < 0;
}

int nvmlDeviceGetMinorNumber(const unsigned* gpu, unsigned* number) {
  *number = *gpu;
  return 0;
}

int nvmlDeviceGetCudaComputeCapability(const unsigned* gpu, int* major, int* minor) {
  *major = 7;
  *minor = 0;
  return gpu == NULL;
}

int nvmlDeviceGetMemoryInfo(const unsigned* gpu, unsigned long long* total_free_used) {
  total_free_used[0] = 16ULL << 30U;
  total_free_used[2] = (unsigned long long)figure(gpu, 1) << 20U;
  return 0;
}

int nvmlDeviceGetUtilizationRates(const unsigned* gpu, unsigned* rates) {
  rates[0] = figure(gpu, 0);
  return 0;
}
