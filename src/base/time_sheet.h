#pragma once

// Where one thread's time goes, by name. It costs a worker next to nothing, since only the doctor
// ever keeps a sheet.

#include <map>
#include <string_view>
#include <utility>

#include "base/clock.h"

namespace stoker {

/// While it lives, it collects the time of each Charged on its thread.
class TimeSheet {
 public:
  TimeSheet() : outer_(std::exchange(active(), this)) {}
  TimeSheet(const TimeSheet&) = delete;
  TimeSheet& operator=(const TimeSheet&) = delete;
  ~TimeSheet() { active() = outer_; }

  /// The time that was charged to nothing has an empty name.
  const std::map<std::string_view, Duration>& spent() const { return spent_; }
  /// The name that this thread's time now goes to, for work that is planned now and done later.
  static std::string_view present_name() { return active() == nullptr ? "" : active()->name_; }

 private:
  friend class Charged;

  static TimeSheet*& active() {
    thread_local TimeSheet* sheet = nullptr;
    return sheet;
  }
  std::string_view switch_to(std::string_view name) {
    const auto now = Clock::now();
    spent_[name_] += now - std::exchange(since_, now);
    return std::exchange(name_, name);
  }

  TimeSheet* outer_;
  std::map<std::string_view, Duration> spent_;
  std::string_view name_;
  Clock::time_point since_ = Clock::now();
};

/// Charges its lifetime to a name, except for that of any Charged within it.
class Charged {
 public:
  static constexpr std::string_view kReading = "reading";
  static constexpr std::string_view kDecoding = "decoding";
  static constexpr std::string_view kResampling = "resampling";

  /// The name must outlive the sheet.
  explicit Charged(std::string_view name) {
    if (sheet_ != nullptr) outer_ = sheet_->switch_to(name);
  }
  Charged(const Charged&) = delete;
  Charged& operator=(const Charged&) = delete;
  ~Charged() {
    if (sheet_ != nullptr) sheet_->switch_to(outer_);
  }

 private:
  TimeSheet* sheet_ = TimeSheet::active();
  std::string_view outer_;
};

}  // namespace stoker
