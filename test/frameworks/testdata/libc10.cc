#include "c10.h"

static volatile long reports;

void c10::reportMemoryUsageToProfiler(void *, long, TOTAL, TOTAL, Device) { reports = reports + 1; }
void c10::reportOutOfMemoryToProfiler(long, TOTAL, TOTAL, Device) { reports = reports - 1; }
