#pragma once

// How a step plugs in. Each step's struct gets a specialisation of StepTraits, in a header under
// augment/steps/, and a line in the table in step.cpp.

#include <array>
#include <string_view>
#include <vector>

#include "augment/plan.h"
#include "base/errors.h"
#include "base/random.h"
#include "stoker/pipeline.h"

namespace stoker {

/// Shows a step's parameters by name, to be read from a description or written to one.
class Parameters {
 public:
  virtual ~Parameters() = default;
  virtual void visit(const char* name, int& value) = 0;
  virtual void visit(const char* name, double& value) = 0;
  virtual void visit(const char* name, std::array<double, 2>& value) = 0;
  virtual void visit(const char* name, std::vector<float>& value) = 0;
};

/// Has kName, and these static functions:
///   visit(T&, Parameters&)
///   check(const T&), which calls require()
///   plan(const T&, Plan&, Random&)
///   fixes_size(bool before): whether all samples have one size after the step
template <class T>
struct StepTraits;

inline void require(bool holds, const char* rule) {
  if (!holds) throw UsageError(rule);
}

inline void require_size(int width, int height) {
  require(width >= 1 && height >= 1 && width <= 32768 && height <= 32768,
          "sizes must be from 1 to 32768");
}

class Step::Impl {
 public:
  virtual ~Impl() = default;
  virtual std::string_view name() const = 0;
  virtual void describe(Parameters& out) const = 0;
  virtual void plan(Plan& plan, Random& random) const = 0;
  virtual bool fixes_size(bool before) const = 0;
  /// Null unless this is a Normalize.
  virtual const steps::Normalize* normalize() const = 0;
};

/// The step of this name, with its parameters read from `in`. Throws UsageError.
Step make_step(std::string_view name, Parameters& in);

/// Names one sample's random choices.
struct Draw {
  std::uint64_t seed = 0;
  std::uint64_t epoch = 0;
  std::uint64_t position = 0;
};

/// Takes a plan through all of a pipeline's steps.
void plan_sample(const Pipeline& pipeline, const Draw& draw, Plan& plan);

/// Whether every sample comes out at the same size.
bool fixes_size(const Pipeline& pipeline);

}  // namespace stoker
