// stoker order

#include <fstream>
#include <iostream>

#include "commands.h"

namespace stoker::cli {
namespace {

/// Numbers with white space between them.
template <class T>
std::vector<T> numbers_in(const std::string& path) {
  std::ifstream in(path);
  if (!in) throw DataError(path + ": cannot open it; check the path");
  if (in.peek() == 0xEF) in.ignore(3);  // UTF-8's byte order mark
  std::vector<T> numbers;
  for (T number{}; (in >> std::ws).peek() != EOF; numbers.push_back(number)) {
    if (in.peek() == '-' || !(in >> number)) {
      throw DataError(path + ": entry " + std::to_string(numbers.size() + 1) +
                      " is not a plain number from 0 up; write one per line, in UTF-8");
    }
  }
  if (numbers.empty()) throw DataError(path + ": it holds no numbers; write one per line");
  return numbers;
}

}  // namespace

LoaderOptions order_options(const Arguments& arguments, const Dataset& dataset) {
  LoaderOptions options{.batch_size = static_cast<std::size_t>(arguments.batch_size),
                        .shuffle = arguments.order != "sequential",
                        .seed = arguments.seed,
                        .order = arguments.sampling,
                        .ranks = arguments.ranks};
  OrderOptions& order = options.order;
  if (!arguments.tail.empty())
    options.tail = arguments.tail == "pad"    ? Tail::Pad
                   : arguments.tail == "drop" ? Tail::Drop
                   : arguments.tail == "even" ? Tail::Even
                                              : Tail::Exact;
  if (arguments.order == "blocks")
    order.blocks.emplace(arguments.blocks).window_bytes =
        static_cast<std::uint64_t>(arguments.window_mib * (1 << 20));
  if (!arguments.indices.empty()) order.indices = numbers_in<std::size_t>(arguments.indices);
  if (!arguments.weights.empty()) order.weights = numbers_in<double>(arguments.weights);
  if (arguments.balance)
    order.weights =
        class_balanced_weights(order.indices.empty() ? dataset : dataset.subset(order.indices));
  return options;
}

int order(const Arguments& arguments) {
  const Dataset dataset = Dataset::open(arguments.dataset);
  const Order order(dataset, order_options(arguments, dataset));
  for (std::uint64_t number = 0; number < order.batches(arguments.start) && std::cout; ++number) {
    std::string line;
    for (const std::size_t index : order.batch(arguments.epoch, number, arguments.start))
      line += (line.empty() ? "" : " ") + std::to_string(index);
    std::cout << line << '\n';
  }
  return 0;
}

}  // namespace stoker::cli
