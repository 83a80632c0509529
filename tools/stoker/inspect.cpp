// stoker info, verify and dump

#include <iostream>

#include "commands.h"
#include "figures.h"
#include "json.h"
#include "text/text.h"

namespace stoker::cli {

int info(const Arguments& arguments) {
  const Dataset dataset = open_dataset(arguments.dataset, arguments);
  const DatasetInfo& facts = dataset.info();
  const Schema& schema = dataset.schema();
  const std::string fingerprint = in_hex(facts.fingerprint);
  if (arguments.json) {
    Json json{{"path", dataset.path().native()},
              {"layout", facts.layout},
              {"format_version", facts.format_version},
              {"records", dataset.size()},
              {"bytes", facts.file_bytes},
              {"parts", facts.parts},
              {"shard", facts.shard},
              {"shards", facts.shards},
              {"indexed", facts.indexed},
              {"fingerprint", fingerprint}};
    json.update(Json::parse(schema.to_json()));
    std::cout << one_line(json) << '\n';
    return 0;
  }
  constexpr std::size_t kClassesShown = 10;
  std::string classes = std::to_string(schema.classes.size());
  for (std::size_t i = 0; i < std::min(schema.classes.size(), kClassesShown); ++i) {
    classes += (i == 0 ? ": " : ", ") + schema.classes[i];
  }
  std::cout << detail::printable(dataset.path().native()) << '\n'
            << "  layout       " << facts.layout
            << (facts.format_version > 0 ? ", version " + std::to_string(facts.format_version) : "")
            << '\n'
            << "  records      " << dataset.size() << '\n'
            << "  size         " << byte_size(facts.file_bytes) << '\n'
            << "  fields       " << describe_fields(schema) << '\n'
            << "  classes      " << detail::printable(classes)
            << (schema.classes.size() > kClassesShown ? ", ..." : "") << '\n'
            << "  indexed      " << facts.indexed << '\n'
            << "  fingerprint  " << fingerprint << '\n';
  if (!schema.sequence.empty())
    std::cout << "  sequences    " << dataset.sequences().size() << '\n';
  if (facts.parts > 1) std::cout << "  parts        " << facts.parts << '\n';
  if (facts.shards > 1)
    std::cout << "  shard        " << facts.shard << '/' << facts.shards << '\n';
  return 0;
}

int verify(const Arguments& arguments) {
  const Dataset dataset = open_dataset(arguments.dataset, arguments);
  const std::size_t faults =
      dataset.verify([](const std::string& fault) { std::cerr << fault << '\n'; });
  std::cout << detail::printable(dataset.path().native()) << ": " << dataset.size() << " records, "
            << (faults == 0 ? "all sound" : std::to_string(faults) + " damaged") << '\n';
  return faults == 0 ? 0 : 1;
}

int manifest(const Arguments& arguments) {
  write_manifest(arguments.dataset, arguments.output, {.read_timeout = arguments.read_timeout});
  return 0;
}

int dump(const Arguments& arguments) {
  const Dataset dataset = open_dataset(arguments.dataset, arguments);
  for_each_record(dataset, false, [&](std::size_t index, const Record& record) {
    std::cout << detail::printable(numbered_json(index, record, dataset.schema())) << '\n';
  });
  return 0;
}

}  // namespace stoker::cli
