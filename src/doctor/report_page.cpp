#include "doctor/report_page.h"

#include <algorithm>

#include "base/json.h"
#include "stoker/detail/figures.h"

namespace stoker::detail {
namespace {

constexpr const char* kStyle = R"(
body { font: 15px/1.5 system-ui, sans-serif; max-width: 56rem; margin: 2rem auto; padding: 0 1rem; color: #212529 }
h1, td { overflow-wrap: anywhere }
h1 { font-size: 1.4rem } h2 { font-size: 1.05rem; margin: 1.6rem 0 .3rem }
.verdict { background: #fff4e6; border-left: 4px solid #d9480f; padding: .6rem 1rem; font-weight: 600 }
table { width: 100%; border-collapse: collapse; table-layout: fixed }
th { text-align: left; font-weight: 400; color: #495057; width: 28% } th, td { padding: .15rem .5rem .15rem 0; vertical-align: top }
.bar { height: 1.2rem; background: #d9480f; min-width: 1px }
pre { background: #f1f3f5; padding: .6rem 1rem; white-space: pre-wrap }
)";

/// Keys and paths may hold any bytes.
std::string readable(const std::string& text) {
  return printable(Json::parse(dump_json(text)).get<std::string>());
}

std::string escaped(const std::string& text) {
  std::string out;
  for (const char c : readable(text))
    out += c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '&' ? "&amp;" : std::string(1, c);
  return out;
}

}  // namespace

std::string as_text(const Report& report) {
  std::string text;
  for (const Report::Section& section : report.sections) {
    text += section.title + "\n";
    for (const Report::Bar& row : section.rows) {
      text += "  " + row.name + std::string(28 - std::min<std::size_t>(row.name.size(), 27), ' ') +
              readable(row.text) + "\n";
    }
  }
  text += "\n" + report.verdict + "\n";
  for (const std::string& line : report.advice) text += "  " + readable(line) + "\n";
  text += "Settings\n";
  if (!report.cpp.empty()) text += "  C++     " + report.cpp + "\n";
  return text + "  Python  " + report.python + "\n";
}

std::string as_html(const Report& report) {
  const std::string title = "stoker doctor: " + escaped(report.dataset);
  std::string page =
      R"(<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">)";
  page += "\n<title>" + title + "</title>\n<style>" + kStyle + "</style>\n<h1>" + title +
          "</h1>\n<p class=\"verdict\">" + escaped(report.verdict) + "</p>\n<ul>";
  for (const std::string& line : report.advice) page += "<li>" + escaped(line) + "</li>";
  page += "</ul>\n<h2>Settings</h2>\n";
  if (!report.cpp.empty()) page += "<pre>" + escaped(report.cpp) + "</pre>";
  page += "<pre>" + escaped(report.python) + "</pre>\n";
  for (const Report::Section& section : report.sections) {
    const double most =
        std::max(std::ranges::max(section.rows, {}, &Report::Bar::value).value, 1e-9);
    page += "<h2>" + section.title + "</h2>\n<table>\n";
    for (const Report::Bar& row : section.rows) {
      page += "<tr><th>" + escaped(row.name) + "</th><td>" + escaped(row.text) + "</td>";
      if (row.value >= 0)
        page += R"(<td><div class="bar" style="width:)" + fixed(100 * row.value / most, 1) +
                R"(%"></div></td>)";
      page += "</tr>\n";
    }
    page += "</table>\n";
  }
  return page + "</html>\n";
}

}  // namespace stoker::detail
