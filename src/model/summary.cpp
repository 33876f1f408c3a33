#include "model/summary.h"

namespace laggard {

Breakdown& Breakdown::operator+=(const Breakdown& other) {
  input += other.input;
  compute += other.compute;
  checkpoint += other.checkpoint;
  host += other.host;
  communication += other.communication;
  return *this;
}

}  // namespace laggard
