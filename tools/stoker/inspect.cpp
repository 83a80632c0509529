// stoker info, verify and dump

#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>
#include <numeric>
#include <sstream>

#include "commands.h"
#include "figures.h"

namespace stoker::cli {

std::string json_line(std::size_t index, const Record& record, const Schema& schema) {
  return "{\"index\":" + std::to_string(index) + "," + to_json(record, schema).substr(1);
}

void for_each_record(const Dataset& dataset,
                     const std::function<void(std::size_t, const Record&)>& visit) {
  constexpr std::size_t kAhead = 64;
  for (std::size_t index = 0; index < dataset.size(); ++index) {
    if (index % kAhead == 0) {
      std::vector<std::size_t> coming(std::min(2 * kAhead, dataset.size() - index));
      std::iota(coming.begin(), coming.end(), index);
      dataset.prefetch(coming);
    }
    visit(index, dataset.get(index));
  }
}

int info(const Arguments& arguments) {
  const Dataset dataset = Dataset::open(arguments.dataset);
  const DatasetInfo& facts = dataset.info();
  const Schema& schema = dataset.schema();
  std::ostringstream fingerprint;
  fingerprint << std::hex << std::setw(16) << std::setfill('0') << facts.fingerprint;
  if (arguments.json) {
    using Json = nlohmann::ordered_json;
    Json json{{"path", arguments.dataset},
              {"layout", facts.layout},
              {"format_version", facts.format_version},
              {"records", dataset.size()},
              {"bytes", facts.file_bytes},
              {"indexed", facts.indexed},
              {"fingerprint", fingerprint.str()}};
    json.update(Json::parse(to_json(schema)));
    std::cout << json.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n';
    return 0;
  }
  constexpr std::size_t kClassesShown = 10;
  std::string classes = std::to_string(schema.classes.size());
  for (std::size_t i = 0; i < std::min(schema.classes.size(), kClassesShown); ++i) {
    classes += (i == 0 ? ": " : ", ") + schema.classes[i];
  }
  std::cout << arguments.dataset << '\n'
            << "  layout       " << facts.layout
            << (facts.format_version > 0 ? ", version " + std::to_string(facts.format_version) : "")
            << '\n'
            << "  records      " << dataset.size() << '\n'
            << "  size         " << byte_size(facts.file_bytes) << '\n'
            << "  fields       " << describe_fields(schema) << '\n'
            << "  classes      " << classes
            << (schema.classes.size() > kClassesShown ? ", ..." : "") << '\n'
            << "  indexed      " << facts.indexed << '\n'
            << "  fingerprint  " << fingerprint.str() << '\n';
  return 0;
}

int verify(const Arguments& arguments) {
  const Dataset dataset = Dataset::open(arguments.dataset);
  const std::size_t faults =
      dataset.verify([](const std::string& fault) { std::cerr << fault << '\n'; });
  std::cout << arguments.dataset << ": " << dataset.size() << " records, "
            << (faults == 0 ? "all sound" : std::to_string(faults) + " damaged") << '\n';
  return faults == 0 ? 0 : 1;
}

int dump(const Arguments& arguments) {
  const Dataset dataset = Dataset::open(arguments.dataset);
  for_each_record(dataset, [&](std::size_t index, const Record& record) {
    std::cout << json_line(index, record, dataset.schema()) << '\n';
  });
  return 0;
}

}  // namespace stoker::cli
