/* Prints a message from the HSA runtime, and then the files that are mapped. */
#include <hsa/hsa.h>
#include <stdio.h>

int main(void) {
  const char *message = NULL;
  if (hsa_status_string(HSA_STATUS_ERROR_INVALID_AGENT, &message) != HSA_STATUS_SUCCESS) return 1;
  puts(message);

  FILE *maps = fopen("/proc/self/maps", "r");
  if (maps == NULL) return 1;
  for (int c; (c = getc(maps)) != EOF;) putchar(c);
  return 0;
}
