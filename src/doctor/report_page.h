#pragma once

#include <string>
#include <vector>

namespace stoker::detail {

/// A diagnosis in words, for the terminal and the page alike.
struct Report {
  struct Bar {
    std::string name;
    double value;
    std::string text;
  };
  struct Section {
    std::string title;
    /// Those with a negative value are text alone.
    std::vector<Bar> rows;
  };

  std::string dataset;
  std::vector<Section> sections;
  std::string verdict;
  std::vector<std::string> advice;
  /// To paste into C++, and into Python. A report for Python has no C++.
  std::string cpp;
  std::string python;
};

std::string as_text(const Report& report);
/// One page that loads nothing else.
std::string as_html(const Report& report);

}  // namespace stoker::detail
