#include "base/exit_gate.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <thread>

namespace stoker {
namespace {

std::atomic<int> threads_inside = 0;
std::atomic<bool> gate_is_closed = false;
thread_local bool is_exiting_thread = false;

void close_gate() {
  is_exiting_thread = true;
  gate_is_closed = true;
  while (threads_inside > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace

void close_gate_at_exit() {
  pthread_atfork(nullptr, nullptr, [] { threads_inside = 0; });  // a child has none of them
  std::atexit(close_gate);
}

bool is_gate_closed() { return gate_is_closed; }

InsideGate::InsideGate() {
  ++threads_inside;
  if (!gate_is_closed || is_exiting_thread) return;
  --threads_inside;
  for (;;) pause();
}

InsideGate::~InsideGate() { --threads_inside; }

}  // namespace stoker
