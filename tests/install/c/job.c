#include <laggard/recorder.h>
#include <stdio.h>

int main(void) {
  static char batch[1 << 20];
  const laggard_name load = laggard_intern("load", 4, LAGGARD_KIND_INPUT);
  for (int step = 0; step < 8; ++step) {
    const laggard_ticket span = laggard_begin(load);
    FILE* shard = fopen("shard", "rb");
    if (shard == NULL || fread(batch, 1, sizeof batch, shard) != sizeof batch) return 1;
    fclose(shard);
    laggard_end(span);
    laggard_step(1);
  }
  return 0;
}
