#pragma once

#include <functional>
#include <string>
#include <utility>

#include "figures.h"
#include "stoker/pack_options.h"

namespace stoker::cli {

/// A bar where a line can be drawn again, as on a terminal; an occasional line in a log.
class ProgressBar {
 public:
  ProgressBar(bool can_redraw, std::function<void(const std::string&)> write)
      : can_redraw_(can_redraw), write_(std::move(write)) {}

  void update(const PackProgress& progress) {
    if (progress.done == 1) {  // after the survey, and again for a shuffle's second pass
      clock_ = {};
      shown_at_ = 0;
    }
    progress_ = progress;
    if (clock_.seconds() - shown_at_ < (can_redraw_ ? 0.1 : 10)) return;
    shown_at_ = clock_.seconds();
    can_redraw_ ? draw(line()) : write_(line() + "\n");
  }

  void clear() {
    if (drawn_ == 0) return;
    draw("");
    write_("\r");
  }

  /// Leaves a line with the last figures.
  void finish() {
    clear();
    write_(line() + "\n");
  }

 private:
  static constexpr std::size_t kWidth = 24;

  std::string line() const {
    const auto [done, total, bytes] = progress_;
    const double rate = static_cast<double>(done) / clock_.seconds();
    std::string line = std::to_string(done);
    if (total >= done && done > 0) {
      const std::size_t filled = kWidth * done / total;
      line = "[" + std::string(filled, '#') + std::string(kWidth - filled, '-') + "] " + line +
             "/" + std::to_string(total) + "  " +
             fixed(static_cast<double>(total - done) / rate, 0) + " s left";
    }
    return line + "  " + fixed(rate, 0) + "/s" + (bytes > 0 ? "  " + byte_size(bytes) : "");
  }

  /// Spaces cover the rest of the line before, since a notebook knows no code for that.
  void draw(const std::string& line) {
    write_("\r" + line + std::string(std::max(drawn_, line.size()) - line.size(), ' '));
    drawn_ = line.size();
  }

  bool can_redraw_;
  std::function<void(const std::string&)> write_;
  PackProgress progress_;
  /// The length of the line that is on show.
  std::size_t drawn_ = 0;
  Stopwatch clock_;
  double shown_at_ = 0;
};

}  // namespace stoker::cli
