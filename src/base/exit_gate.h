#pragma once

// exit() destroys a library's static objects even while other threads are inside that library,
// which then crash. Loaders often outlive main(), in a Python daemon thread for one. So calls into
// such a library pass a gate. At exit the gate waits for those that are inside, and then keeps all
// other threads asleep in front of it until the process has gone.

namespace stoker {

/// Makes exit() close the gate before it destroys any static object that exists by now.
void close_gate_at_exit();

/// Whether the gate has closed, so that waiting for another thread may take for ever.
bool is_gate_closed();

/// The calling thread is inside the gate for as long as this lives.
class InsideGate {
 public:
  InsideGate();
  InsideGate(const InsideGate&) = delete;
  InsideGate& operator=(const InsideGate&) = delete;
  ~InsideGate();
};

}  // namespace stoker
