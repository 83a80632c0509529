#pragma once

// Giving up and taking the GIL in a way that survives the interpreter's exit.
//
// Up to Python 3.13, a daemon thread that wants the GIL while the interpreter exits is ended with
// pthread_exit(). That unwinds its stack, which aborts the process if C++ frames are on it. So such
// a thread sleeps until the process has gone, as it does in later Pythons.

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <unistd.h>

namespace stoker::python {

/// Runs `work`, which may take the GIL or run Python code.
template <class Work>
decltype(auto) unless_exiting(const Work& work) {
  try {
    return work();
  } catch (const abi::__forced_unwind&) {
    for (;;) pause();
  }
}

/// Releases the GIL for as long as it lives.
class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() {
    unless_exiting([&] { PyEval_RestoreThread(thread_); });
  }

 private:
  PyThreadState* thread_ = PyEval_SaveThread();
};

template <class Work>
decltype(auto) without_gil(const Work& work) {
  const WithoutGil released;
  return work();
}

/// Holds the GIL for as long as it lives.
class WithGil {
 public:
  WithGil() = default;
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_ = unless_exiting(PyGILState_Ensure);
};

/// Calls a Python function with one argument, or with none. Needs the GIL.
inline nanobind::object call_python(nanobind::handle function, nanobind::handle argument = {}) {
  PyObject* result = unless_exiting(
      [&] { return PyObject_CallFunctionObjArgs(function.ptr(), argument.ptr(), nullptr); });
  if (result == nullptr) throw nanobind::python_error();
  return nanobind::steal(result);
}

}  // namespace stoker::python
